"""OpenCode, whose memory is kept by the plugin lancedb-opencode-pro."""

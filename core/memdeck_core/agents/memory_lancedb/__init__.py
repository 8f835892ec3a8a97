"""memory-lancedb, the optional memory plugin that OpenClaw itself publishes."""

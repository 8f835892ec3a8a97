"""memory-lancedb-pro, a memory plugin for OpenClaw."""

"""The REST and MCP servers. They need the extra `serve`."""

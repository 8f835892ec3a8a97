"""The REST and MCP servers. All but `clients` need the extra `serve`.

`app` builds the HTTP server, and `mcp_server` also serves a local client over standard input.
"""

"""The REST and MCP servers. Serving over HTTP needs the extra `serve`.

`app` builds the HTTP server, and `mcp_server` also serves a local client over standard input.
"""

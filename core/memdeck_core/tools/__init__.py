"""The tools that the command line, MCP and REST expose, from one registry."""

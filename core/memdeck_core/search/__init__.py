"""Finding memories: memdeck's own hybrid search, and the plugin's ranking."""

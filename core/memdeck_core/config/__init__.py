"""The plugin's settings and memdeck's own, with where each value came from."""

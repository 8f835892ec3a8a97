"""Memories to and from files: import, export, backup and restore."""

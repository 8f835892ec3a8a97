"""Scopes: what the agent remembers about each project."""

from memdeck.tui.panes.scopes.pane import ScopesPane

__all__ = ["ScopesPane"]

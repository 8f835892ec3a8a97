"""Index: the store on disk, and its upkeep."""

from memdeck.tui.panes.index.pane import IndexPane

__all__ = ["IndexPane"]

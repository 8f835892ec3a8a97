"""Episodes: what conversations left behind, and the facts learned from it."""

from memdeck.tui.panes.episodes.pane import EpisodesPane

__all__ = ["EpisodesPane"]

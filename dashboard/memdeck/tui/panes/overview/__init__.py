"""Overview: whether memory is working, and what to fix first."""

from memdeck.tui.panes.overview.pane import OverviewPane

__all__ = ["OverviewPane"]

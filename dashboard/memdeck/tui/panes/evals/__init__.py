"""Evals: did a change make recall better or worse?"""

from memdeck.tui.panes.evals.pane import EvalsPane

__all__ = ["EvalsPane"]

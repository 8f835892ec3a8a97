"""Findings: what is wrong with what is stored, the most pressing first."""

from memdeck.tui.panes.findings.pane import FindingsPane

__all__ = ["FindingsPane"]

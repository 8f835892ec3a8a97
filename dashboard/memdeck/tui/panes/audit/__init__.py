"""Audit: judge a sample of what was recalled and skipped."""

from memdeck.tui.panes.audit.pane import AuditPane

__all__ = ["AuditPane"]

"""Audits of what was recalled and skipped, and the feedback that the plugin ranks by."""

"""The Audit pane, in which the user judges a sample of what was recalled and skipped."""

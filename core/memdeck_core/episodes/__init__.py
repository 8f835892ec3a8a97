"""Conversations become episodes, which fade, and facts, which do not."""

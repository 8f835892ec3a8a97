"""Turning public data sets, read from a path, into packs that bring their own memories."""

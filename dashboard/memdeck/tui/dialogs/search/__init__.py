"""The search view: both rankings side by side."""

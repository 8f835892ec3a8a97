"""The screen shown while the store opens, and the dashboard that replaces it."""

"""Pure functions over untrusted text."""

"""Several stores side by side, worst health first."""

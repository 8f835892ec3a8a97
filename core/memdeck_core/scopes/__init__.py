"""The store's scopes, named by their projects."""

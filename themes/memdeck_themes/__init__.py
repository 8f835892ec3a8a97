"""memdeck's themes, and the loader that lays a user's theme files over them."""

from memdeck_themes.loader import load_themes

__all__ = ["load_themes"]

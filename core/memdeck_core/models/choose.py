"""Which embedder serves a store."""

from memdeck_core.config.settings import Settings
from memdeck_core.models.builtin import BUILTIN_MODEL, BuiltinEmbedder
from memdeck_core.models.embedder import Embedder


def choose_embedder(settings: Settings, store_model: str | None) -> Embedder | None:
    """The embedder that was asked for, else the plugin's, else the store's. It does no I/O."""
    if settings.embedder == "builtin" or (not settings.embedder and store_model == BUILTIN_MODEL):
        return BuiltinEmbedder()
    return None

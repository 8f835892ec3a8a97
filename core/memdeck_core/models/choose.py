"""Which embedder serves a store."""

import importlib

from memdeck_core import models
from memdeck_core.config.settings import Settings
from memdeck_core.errors import BadInputError
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import Embedder, Provider


def choose_embedder(
    settings: Settings, store_model: str | None, model: str | None = None
) -> Embedder | None:
    """The embedder that was asked for, else the plugin's, else the store's. It calls nothing.

    `model` replaces the model that the settings or the store name.
    """
    name = settings.embedder or _unasked(settings, model or store_model)
    if name == models.NO_EMBEDDER:
        return None
    return _provider(name).make(settings, store_model, model or None)


def _unasked(settings: Settings, model: str | None) -> str:
    if model == BUILTIN_MODEL:
        return "builtin"
    if settings.plugin_configured:
        return settings.plugin.embedding.provider
    if model is None:
        return "local"
    return next((n for n in models.EMBEDDERS if _provider(n).recognises(settings, model)), "ollama")


def _provider(name: str) -> Provider:
    if name not in models.EMBEDDERS:
        names = ", ".join((*models.EMBEDDERS, models.NO_EMBEDDER))
        raise BadInputError(f"There is no embedder called {name!a}.", f"Use one of {names}.")
    provider: Provider = importlib.import_module(f"{models.__name__}.{name}").PROVIDER
    return provider

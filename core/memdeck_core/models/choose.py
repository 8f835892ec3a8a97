"""Which embedder serves a store."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass

from memdeck_core.config.settings import Settings
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import Embedder, Provider
from memdeck_core.models.names import EMBEDDERS, NO_EMBEDDER
from memdeck_core.models.openai import OPENAI_MODELS
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.text.display import one_line


@dataclass(frozen=True)
class UnconfiguredEmbedder:
    """Stands for a hosted model whose service nobody has named. It sends nothing."""

    model: str

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        raise ModelError(
            f"No service is configured for the model {one_line(self.model, 80)}, so nothing was "
            "sent.",
            "For OpenAI, pass `--embedder openai`. For another vendor, also set "
            "LANCEDB_OPENCODE_PRO_OPENAI_BASE_URL and LANCEDB_OPENCODE_PRO_OPENAI_API_KEY.",
        )


def choose_embedder(
    settings: Settings, store_model: str | None, model: str | None = None
) -> Embedder | None:
    """The embedder that was asked for, else the plugin's, else the store's. It calls nothing.

    `model` replaces the model that the settings or the store name.
    """
    wanted = model or store_model
    is_configured = settings.embedder or settings.agent_configured
    if not is_configured and wanted and wanted.startswith(OPENAI_MODELS):
        return UnconfiguredEmbedder(wanted)
    name = settings.embedder or _unasked(settings, wanted)
    if name == NO_EMBEDDER:
        return None
    return _provider(name).make(settings, store_model, model or None)


def _unasked(settings: Settings, model: str | None) -> str:
    if model == BUILTIN_MODEL:
        return "builtin"
    if settings.agent_configured:
        return settings.agent.embedding.provider
    if model is None:
        return "local"
    return next((n for n in EMBEDDERS if _provider(n).recognises(settings, model)), "ollama")


def _provider(name: str) -> Provider:
    if name not in EMBEDDERS:
        names = ", ".join((*EMBEDDERS, NO_EMBEDDER))
        raise BadInputError(f"There is no embedder called {name!a}.", f"Use one of {names}.")
    provider: Provider = importlib.import_module(f"memdeck_core.models.{name}").PROVIDER
    return provider

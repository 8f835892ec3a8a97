"""Choosing the embedder that serves a store. Choosing never calls a server or loads a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from memdeck_core.config.settings import Settings
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.models.builtin import BUILTIN_MODEL, builtin_embedder
from memdeck_core.models.embedder import EMBEDDERS, NO_EMBEDDER, UNKNOWN_MODEL, Embedder, same_model
from memdeck_core.models.local import local_embedder
from memdeck_core.models.remote import OPENAI_MODEL_PREFIX, ollama_embedder, openai_embedder
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import Matrix
from memdeck_core.text.display import one_line

EmbedderFactory = Callable[[Settings, str | None, str | None], Embedder]
"""Makes an embedder from the settings, the store's model and the model that was asked for."""

EMBEDDER_FACTORIES: dict[str, EmbedderFactory] = {
    "ollama": ollama_embedder,
    "openai": openai_embedder,
    "local": local_embedder,
    "builtin": builtin_embedder,
}
"""To add an embedder, list it here and in `embedder.EMBEDDERS`."""


@dataclass(frozen=True)
class UnconfiguredEmbedder:
    """Stands for a hosted model whose service nobody has named, and sends nothing."""

    model: str
    agent_component: str

    def embed(
        self, texts: Sequence[str], progress: Progress = no_progress, *, hurry: bool = False
    ) -> Matrix:
        raise ModelError(
            f"No service is configured for the model {one_line(self.model, 80)}, so nothing was "
            "sent.",
            "For OpenAI, pass `--embedder openai`. For another vendor, also give its address and "
            f"API key in the embedding settings of {self.agent_component}.",
        )


def choose_embedder(
    settings: Settings, store_model: str | None, model: str | None = None
) -> Embedder | None:
    """Return the embedder that was asked for, or else the agent's, or else the store's.

    `model` replaces the model that the settings or the store name. None means that the operator
    turned embedding off.
    """
    wanted_model = model or store_model
    is_configured = settings.embedder or settings.agent_configured
    if not is_configured and wanted_model == UNKNOWN_MODEL:
        return UnconfiguredEmbedder(UNKNOWN_MODEL, settings.agent_class.component)
    if not is_configured and wanted_model and wanted_model.startswith(OPENAI_MODEL_PREFIX):
        return UnconfiguredEmbedder(wanted_model, settings.agent_class.component)
    name = settings.embedder or _default_embedder(settings, wanted_model)
    if name == NO_EMBEDDER:
        return None
    if name not in EMBEDDER_FACTORIES:
        names = ", ".join((*EMBEDDERS, NO_EMBEDDER))
        raise BadInputError(f"There is no embedder called {name!a}.", f"Use one of {names}.")
    return EMBEDDER_FACTORIES[name](settings, store_model, model or None)


def _default_embedder(settings: Settings, model: str | None) -> str:
    """Name the embedder for a model when the operator has named none.

    A model's name alone may only choose an embedder that keeps the text on this machine.
    """
    if model == BUILTIN_MODEL:
        return "builtin"
    if settings.agent_configured:
        return settings.agent.embedding.provider
    if model is None or same_model(model, local_embedder(settings, None, None).model):
        return "local"
    return "ollama"

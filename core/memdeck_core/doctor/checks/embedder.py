"""Whether the embedder answers, and has the model."""

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.models.choose import choose_embedder
from memdeck_core.progress import Progress


def _run(deck: Deck, progress: Progress) -> Result:
    try:
        embedder = deck.embedder()
    except StoreError:
        embedder = choose_embedder(deck.settings, None)
    if embedder is None:
        return Result(Status.UNCHECKED, "Embedding is turned off.", "Run without --embedder none.")
    width = embedder.embed(["Is the embedder up?"], progress, hurry=True).shape[1]
    detail = f"{embedder.model} answers, with {width} dimensions."
    settings, provider = deck.settings, deck.settings.agent.embedding.provider
    if settings.agent_configured and settings.embedder not in (None, provider):
        detail += f" That is --embedder {settings.embedder}: the plugin's {provider} was not asked."
    return Result(Status.OK, detail, data={"model": embedder.model, "dimensions": width})


EMBEDDER = Check("embedder", "Embedder", 40, _run, needs_store=False)

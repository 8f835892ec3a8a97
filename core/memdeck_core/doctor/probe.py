"""Asking the embedder, for the checks that need an answer from it but do not judge it."""

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.store.arrow import Matrix


def try_embedding(deck: Deck, text: str) -> Matrix | None:
    """The text's vector, or None if the embedder is off or fails: its own check says why."""
    embedder = deck.embedder()
    try:
        return None if embedder is None else embedder.embed([text], hurry=True)[0]
    except ModelError:
        return None

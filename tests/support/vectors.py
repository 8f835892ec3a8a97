"""Stores whose vectors are given, as if some other model had made them."""

from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from memdeck_core.store.tables.common import MEMORIES
from tests.support.stores import NOW, SCOPE


def deck_with_vectors(folder, texts, vectors, model):
    deck = Deck(load_settings(store=folder, embedder="none"), clock=lambda: NOW)
    width = len(vectors[0])
    shared = {"scope": SCOPE, "timestamp": NOW, "embeddingModel": model, "vectorDim": width}
    rows = [
        {"id": f"m{number}", "text": text, "vector": vector, "sourceSessionId": f"s{number}"}
        for number, (text, vector) in enumerate(zip(texts, vectors, strict=True))
    ]
    deck.store.create(width)
    deck.store.table(MEMORIES).append([row | shared for row in rows])
    return deck

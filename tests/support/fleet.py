"""Stores in every state of health."""

from tests.support.events import capture, log, recall
from tests.support.stores import add_memories, make_deck


def store_with(folder, text="Deploys go through staging.", *, stored=10, hits=10):
    """Of ten captures and ten recalls, that many succeeded."""
    deck = make_deck(folder)
    add_memories(deck, text)
    captures = [capture("considered") for _ in range(10)]
    captures += [capture("stored" if n < stored else "skipped") for n in range(10)]
    log(deck, *captures, *(recall(int(n < hits)) for n in range(10)))
    return deck

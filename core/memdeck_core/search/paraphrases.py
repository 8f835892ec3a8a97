"""Finding the memories that probably say the same as a text."""

from collections.abc import Collection
from contextlib import suppress
from heapq import nlargest

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.classifiers import are_confirmed, sentence_model
from memdeck_core.progress import Progress, no_progress, with_progress
from memdeck_core.text.claims.comparing import compare_texts
from memdeck_core.text.claims.reading import MAX_CLAIM_CHARS
from memdeck_core.text.weights import SAME
from memdeck_core.text.words import query_terms, sentences, terms

_MEMORIES_COMPARED = 200


def probable_paraphrases(
    deck: Deck, text: str, leave_out: Collection[str] = (), progress: Progress = no_progress
) -> list[str]:
    """Return the ids of the memories that probably say what a text says, the closest first.

    Memories of every scope and status count, also if only one of their sentences says it.
    Nothing is written, so an erasure may ask. Without the sentence model, the wording decides.
    """
    rows = deck.memories().table.select(["id", "text"]).to_pylist()
    wanted = set(query_terms(text))
    overlaps = {}
    for index, row in enumerate(with_progress(rows, "Looking for paraphrases", progress)):
        held = set(terms(row["text"][:MAX_CLAIM_CHARS]))
        if row["id"] not in leave_out and not wanted.isdisjoint(held):
            overlaps[index] = (len(wanted & held), -len(held))

    ids = []
    comparisons = []
    for index in nlargest(_MEMORIES_COMPARED, overlaps, overlaps.__getitem__):
        stored = rows[index]["text"]
        for passage in {stored, *sentences(stored[:MAX_CLAIM_CHARS])}:
            comparison = compare_texts(text, passage)
            if comparison and comparison.classifier is SAME:
                ids.append(rows[index]["id"])
                comparisons.append(comparison)

    answers = [SAME.accepts(comparison.features) for comparison in comparisons]
    model = sentence_model(deck.settings, deck.embedder())
    if model and comparisons:
        with suppress(ModelError):
            confirmed = are_confirmed(model, comparisons, progress)
            answers = [any(both) for both in zip(answers, confirmed, strict=True)]
    return list(dict.fromkeys(id_ for id_, answer in zip(ids, answers, strict=True) if answer))

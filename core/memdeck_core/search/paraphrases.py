"""Finding the memories that probably say the same as a text."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from heapq import nlargest

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.classifiers import are_confirmed, sentence_model
from memdeck_core.progress import no_progress
from memdeck_core.text.claims.comparing import compare_texts
from memdeck_core.text.claims.reading import MAX_CLAIM_CHARS
from memdeck_core.text.weights import SAME
from memdeck_core.text.words import query_terms, sentences, terms

_MEMORIES_COMPARED = 200


def probable_paraphrases(
    deck: Deck, texts: Sequence[str], leave_out: Collection[str] = ()
) -> list[str]:
    """Return the ids of the memories that probably say what one of the texts says.

    Memories of every scope and status count, also if only one of their sentences says it.
    Nothing is written, so an erasure may ask. Without the sentence model, the wording decides.
    """
    if not texts:
        return []
    rows = deck.memories().table.select(["id", "text"]).to_pylist()
    stored = {row["id"]: row["text"] for row in rows if row["id"] not in leave_out}
    terms_by_id = {id_: set(terms(text[:MAX_CLAIM_CHARS])) for id_, text in stored.items()}

    ids = []
    comparisons = []
    for text in texts:
        for id_ in _closest_in_wording(text, terms_by_id):
            for passage in {stored[id_], *sentences(stored[id_][:MAX_CLAIM_CHARS])}:
                comparison = compare_texts(text, passage)
                if comparison and comparison.classifier is SAME:
                    ids.append(id_)
                    comparisons.append(comparison)

    answers = [SAME.accepts(comparison.features) for comparison in comparisons]
    model = sentence_model(deck.settings, deck.embedder())
    if model and comparisons:
        with suppress(ModelError):
            confirmed = are_confirmed(model, comparisons, no_progress)
            answers = [any(both) for both in zip(answers, confirmed, strict=True)]
    return list(dict.fromkeys(id_ for id_, answer in zip(ids, answers, strict=True) if answer))


def _closest_in_wording(text: str, terms_by_id: Mapping[str, set[str]]) -> list[str]:
    """Return the ids of the memories that share most terms with the text, the shorter first."""
    wanted = set(query_terms(text[:MAX_CLAIM_CHARS]))
    overlaps = {
        id_: (len(wanted & held), -len(held))
        for id_, held in terms_by_id.items()
        if not wanted.isdisjoint(held)
    }
    return nlargest(_MEMORIES_COMPARED, overlaps, overlaps.__getitem__)

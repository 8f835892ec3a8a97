"""Finding the memories that probably say the same as a text."""

from collections.abc import Collection, Mapping, Sequence
from heapq import nlargest

from memdeck_core.deck import Deck
from memdeck_core.text.claims.comparing import compare_texts
from memdeck_core.text.claims.reading import MAX_CLAIM_CHARS
from memdeck_core.text.weights import SAME
from memdeck_core.text.words import query_terms, sentences, terms

_MEMORIES_COMPARED = 200
_WORTH_A_LOOK = 0.5
"""This is less than a finding needs, since a missed paraphrase keeps what was to be erased."""


def probable_paraphrases(
    deck: Deck, texts: Sequence[str], leave_out: Collection[str] = ()
) -> list[str]:
    """Return the ids of the memories that probably say what one of the texts says.

    Memories of every scope and status count, also if only one of their sentences says it.
    Nothing is written, so an erasure may ask.
    """
    if not texts:
        return []
    rows = deck.memories().table.select(["id", "text"]).to_pylist()
    stored = {row["id"]: row["text"] for row in rows if row["id"] not in leave_out}
    terms_by_id = {id_: set(terms(text[:MAX_CLAIM_CHARS])) for id_, text in stored.items()}

    ids = []
    for text in texts:
        for id_ in _closest_in_wording(text, terms_by_id):
            passages = {stored[id_], *sentences(stored[id_][:MAX_CLAIM_CHARS])}
            if any(_says_the_same(text, passage) for passage in passages):
                ids.append(id_)
    return list(dict.fromkeys(ids))


def _says_the_same(text: str, other: str) -> bool:
    comparison = compare_texts(text, other)
    if comparison is None or comparison.clash:
        return False
    return SAME.probability(comparison.features) >= _WORTH_A_LOOK


def _closest_in_wording(text: str, terms_by_id: Mapping[str, set[str]]) -> list[str]:
    """Return the ids of the memories that share most terms with the text, the shorter first."""
    wanted = set(query_terms(text[:MAX_CLAIM_CHARS]))
    overlaps = {
        id_: (len(wanted & held), -len(held))
        for id_, held in terms_by_id.items()
        if not wanted.isdisjoint(held)
    }
    return nlargest(_MEMORIES_COMPARED, overlaps, overlaps.__getitem__)

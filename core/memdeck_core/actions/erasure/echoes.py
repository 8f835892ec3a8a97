"""Finding an erased text's substance where it stands in other words."""

import re
from collections.abc import Collection, Iterable

from memdeck_core.actions.erasure.traces import Traces
from memdeck_core.deck import Deck
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.episodes import RATINGS, RETRIEVALS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text import secrets

_COPIES = (RECALLS, RETRIEVALS, RATINGS)
_WORD = re.compile(r"[^\W_\u3040-\u9fff]{4,}")
_UNSPACED = re.compile(r"(?=([\u3040-\u9fff]{3}))")
_UNMISTAKABLE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{12,}", re.DOTALL)
_SHORTEST_MIXED_SECRET = 8
_SHORTEST_PLAIN_SECRET = 20


def could_be_a_word(secret: str) -> bool:
    """Tell whether a secret could stand elsewhere by chance, as "postgres" or "4821" could."""
    is_mixed = any(map(str.isdigit, secret)) and any(map(str.isalpha, secret))
    return len(secret) < (_SHORTEST_MIXED_SECRET if is_mixed else _SHORTEST_PLAIN_SECRET)


def credentials_in(texts: Iterable[str]) -> set[str]:
    """The secrets that are odd enough to be erased wherever they stand: not "postgres"."""
    found = (text[secret.start : secret.end] for text in texts for secret in secrets.find(text))
    return set(filter(_UNMISTAKABLE.fullmatch, found))


def find_echoes(deck: Deck, texts: Iterable[str], ids: Collection[str]) -> Traces:
    """memdeck's copies of the messages, queries and replies with a word that only `texts` had.

    A memory is usually a rewording of something said, and saving recalls would otherwise bring
    the original into the store. It is still shown from OpenCode's conversation while that lasts.
    """
    rare = {word for text in texts for word in _words(text)}
    for row in deck.memories().rows.select(["id", "text"]).to_pylist() if rare else ():
        if row["id"] not in ids:
            rare -= _words(row["text"])

    def echoing(spec: TableSpec, column: str) -> set[str]:
        rows = deck.store.snapshot(spec).read([spec.key, column]).to_pylist()
        return {row[spec.key] for row in rows if not rare.isdisjoint(_words(row[column] or ""))}

    cells = {(spec, column): echoing(spec, column) for spec in _COPIES for column in spec.text}
    journalled = {
        spec: {key for column in spec.text for key in echoing(spec, column)}
        for spec in map(row_versions_of, _COPIES)
    }
    return Traces(journalled, cells)


def _words(text: str) -> set[str]:
    folded = text.casefold()
    return {*_WORD.findall(folded), *_UNSPACED.findall(folded)}

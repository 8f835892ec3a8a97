"""Finding an erased text's substance where it stands in other words."""

import re
from collections.abc import Collection, Iterable, Iterator

from memdeck_core.actions.steps import Forget
from memdeck_core.deck import Deck
from memdeck_core.store.tables.recalls import RECALLS
from memdeck_core.text import secrets

_WORD = re.compile(r"[^\W_\u3040-\u9fff]{4,}")
_UNSPACED = re.compile(r"(?=([\u3040-\u9fff]{3}))")
_UNMISTAKABLE = re.compile(r"(?=.*\d)(?=.*[^\W\d]).{12,}", re.DOTALL)


def credentials_in(texts: Iterable[str]) -> set[str]:
    """The secrets that are odd enough to be erased wherever they stand: not "postgres"."""
    found = (text[secret.start : secret.end] for text in texts for secret in secrets.find(text))
    return set(filter(_UNMISTAKABLE.fullmatch, found))


def forget_echoes(deck: Deck, texts: Iterable[str], ids: Collection[str]) -> Iterator[Forget]:
    """Drop memdeck's copy of each message or reply that has a word which only `texts` had.

    A memory is usually a rewording of something said, and saving recalls would otherwise bring
    the original into the store. It is still shown from OpenCode's conversation while that lasts.
    """
    rare = {word for text in texts for word in _words(text)}
    for row in deck.memories().rows.select(["id", "text"]).to_pylist() if rare else ():
        if row["id"] not in ids:
            rare -= _words(row["text"])
    saved = deck.store.snapshot(RECALLS).read([RECALLS.key, *RECALLS.text]).to_pylist()
    for column in RECALLS.text:
        echoing = (row for row in saved if not rare.isdisjoint(_words(row[column] or "")))
        yield Forget(RECALLS, [row[RECALLS.key] for row in echoing], column)


def _words(text: str) -> set[str]:
    folded = text.casefold()
    return {*_WORD.findall(folded), *_UNSPACED.findall(folded)}

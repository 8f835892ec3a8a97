"""Finding any of many texts inside others."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick

REDACTED = "[erased]"

SHORTEST_QUOTE = 16
"""In bytes. A shorter text turns up inside others by chance, so only an equal one counts."""

_HEAD = 48
CLIPPED = "..."


class Quotes:
    """Texts to look for, as they are, as the plugin clips them, and as JSON spells them."""

    def __init__(self, texts: Iterable[str] = (), phrases: Iterable[str] = ()) -> None:
        """A phrase is looked for inside other texts however short it is."""
        self._whole = {text.strip() for text in texts} - {""}
        long = (text for text in self._whole if len(text.encode()) >= SHORTEST_QUOTE)
        self._parts = {*(_unclipped(text) for text in long), *phrases}
        by_head = defaultdict(set)
        for part in self._parts:
            for spelling in _spellings(part):
                by_head[spelling[:_HEAD]].add(spelling)
        self._spellings = list(by_head.values())
        self._heads = BytesAhoCorasick(list(by_head))

    def __bool__(self) -> bool:
        return bool(self._whole or self._parts)

    def is_one(self, text: str) -> bool:
        return text.strip() in self._whole

    def in_text(self, text: str | None) -> bool:
        return bool(text and (self.is_one(text) or self.in_bytes(text.encode(errors="replace"))))

    def in_bytes(self, data: bytes) -> bool:
        return any(self.spans_in(data))

    def spans_in(self, data: bytes | memoryview) -> Iterator[tuple[int, int]]:
        """Where each quotation begins and ends."""
        return (
            (start, start + len(spelling))
            for head, start, _ in self._heads.find_matches_as_indexes(data, overlapping=True)
            for spelling in self._spellings[head]
            if data[start : start + len(spelling)] == spelling
        )

    def cut_from(self, text: str) -> str:
        """`text` with a mark in place of each quotation."""
        if self.is_one(text):
            return REDACTED
        spellings = (spelling.decode() for group in self._spellings for spelling in group)
        for spelling in sorted(spellings, key=len, reverse=True):
            text = text.replace(spelling, REDACTED)
        return text


def _unclipped(text: str) -> str:
    start = text.removesuffix(CLIPPED)
    return start if len(start.encode()) >= SHORTEST_QUOTE else text


def _spellings(text: str) -> set[bytes]:
    in_json = (json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    return {spelling.encode() for spelling in (text, *in_json)}

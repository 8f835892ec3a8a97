"""Where two texts differ, word by word."""

import re
from collections import Counter
from difflib import Match, SequenceMatcher
from typing import NamedTuple

from memdeck_core.text.prose import HAN

_PIECE = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['’.]\w+)*|\s+|.", re.DOTALL)
_MOST_PIECES_TO_ALIGN = 1500
_MOST_EQUAL_PAIRS = 20_000


class Run(NamedTuple):
    text: str
    changed: bool


def word_diff(first: str, second: str) -> tuple[list[Run], list[Run]]:
    """Each text as runs that join up to it. A run is `changed` if the other text lacks it."""
    one, other = _PIECE.findall(first), _PIECE.findall(second)
    head = _shared_start(one, other)
    tail = _shared_start(one[head:][::-1], other[head:][::-1])
    middle = one[head : len(one) - tail], other[head : len(other) - tail]
    blocks = [(head + a, head + b, size) for a, b, size in _aligned(*middle)]
    blocks = [(0, 0, head), *blocks, (len(one) - tail, len(other) - tail, tail)]
    return (
        _runs(one, [(start, size) for start, _, size in blocks]),
        _runs(other, [(start, size) for _, start, size in blocks]),
    )


def _aligned(one: list[str], other: list[str]) -> list[Match]:
    if max(len(one), len(other)) > _MOST_PIECES_TO_ALIGN:
        return []
    # Words that repeat make the matching cubic, so where many do, they are not used as anchors.
    counts = Counter(other)
    repetitive = sum(counts[piece] for piece in one if not piece.isspace()) > _MOST_EQUAL_PAIRS
    return SequenceMatcher(str.isspace, one, other, autojunk=repetitive).get_matching_blocks()


def _shared_start(one: list[str], other: list[str]) -> int:
    unequal = (i for i, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(unequal, min(len(one), len(other)))


def _runs(pieces: list[str], shared: list[tuple[int, int]]) -> list[Run]:
    runs, done = [], 0
    for start, size in shared:
        runs.append(Run("".join(pieces[done:start]), changed=True))
        runs.append(Run("".join(pieces[start : start + size]), changed=False))
        done = start + size
    return [run for run in runs if run.text]

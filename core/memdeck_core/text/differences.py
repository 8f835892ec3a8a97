"""Which words changed between two texts."""

import re
from collections import Counter
from difflib import Match, SequenceMatcher
from typing import NamedTuple

from memdeck_core.text.words import HAN

_DIFF_PIECE = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:['’.]\w+)*|\s+|.", re.DOTALL)
"""The pieces of a text join up to it again, so spaces and marks are pieces too."""
_MAX_PIECES_TO_ALIGN = 1500
_MAX_EQUAL_PAIRS = 20_000


class DiffRun(NamedTuple):
    """A stretch of one text, which is `changed` if the other text lacks it."""

    text: str
    changed: bool


def word_diff(first: str, second: str) -> tuple[list[DiffRun], list[DiffRun]]:
    """Return each text as runs that join up to it, marking the words that the other lacks."""
    one = _DIFF_PIECE.findall(first)
    other = _DIFF_PIECE.findall(second)
    head = _shared_start_length(one, other)
    tail = _shared_start_length(one[head:][::-1], other[head:][::-1])
    one_end = len(one) - tail
    other_end = len(other) - tail

    blocks = [Match(0, 0, head)]
    for block in _matching_blocks(one[head:one_end], other[head:other_end]):
        blocks.append(Match(head + block.a, head + block.b, block.size))
    blocks.append(Match(one_end, other_end, tail))
    return (
        _runs(one, [(block.a, block.size) for block in blocks]),
        _runs(other, [(block.b, block.size) for block in blocks]),
    )


def _matching_blocks(one: list[str], other: list[str]) -> list[Match]:
    if max(len(one), len(other)) > _MAX_PIECES_TO_ALIGN:
        return []
    # Words that repeat make the matching cubic, so where many do, they are not used as anchors.
    counts = Counter(other)
    is_repetitive = sum(counts[piece] for piece in one if not piece.isspace()) > _MAX_EQUAL_PAIRS
    return SequenceMatcher(str.isspace, one, other, autojunk=is_repetitive).get_matching_blocks()


def _shared_start_length(one: list[str], other: list[str]) -> int:
    shortest = min(len(one), len(other))
    return next((index for index in range(shortest) if one[index] != other[index]), shortest)


def _runs(pieces: list[str], shared_blocks: list[tuple[int, int]]) -> list[DiffRun]:
    """Join the pieces into runs, given the start and size of each block that both texts share."""
    runs = []
    position = 0
    for start, size in shared_blocks:
        runs.append(DiffRun("".join(pieces[position:start]), changed=True))
        runs.append(DiffRun("".join(pieces[start : start + size]), changed=False))
        position = start + size
    return [run for run in runs if run.text]

"""Narrowing a scope's memories to those that an operator wants to see."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import Snapshot

Mask = NDArray[np.bool_]

_FEW, _WORDS_KEPT = 0.4, 32
_COLUMNS = ("id", "text", "scope", "status", "category", "timestamp", "recallCount", "lastRecalled")


@dataclass(frozen=True)
class Narrowing:
    words: str = ""
    """Each must be in the text, in any case, or begin the id, or be the category or status."""
    hidden: bool = False
    """Include merged and disabled memories."""
    unused: bool = False
    """Only those neither stored nor recalled in the last `unusedDaysThreshold` days."""


@dataclass(frozen=True)
class Browsed:
    rows: pa.Table
    """Every memory, with the few columns that a list shows. One object for each version."""
    wanted: Mask
    """Which of them pass. Filtering the table would copy every text at every key."""

    @property
    def count(self) -> int:
        return int(self.wanted.sum())


def browse(deck: Deck, scope: str | None, narrowing: Narrowing) -> Browsed:
    """The memories of a scope, or of all."""
    listing = deck.memories().snapshot.derive(_Listing)
    rows = listing.rows
    wanted = np.ones(rows.num_rows, bool)
    if scope is not None:
        wanted &= np.asarray(is_in(rows["scope"], [scope]))
    if not narrowing.hidden:
        wanted &= np.asarray(pc.equal(rows["status"], ACTIVE))
    if narrowing.unused:
        wanted &= np.asarray(_is_unused(deck, rows))
    for word in narrowing.words.encode(errors="replace").decode().split():
        wanted &= listing.mentions(word)
    return Browsed(rows, wanted)


def _is_unused(deck: Deck, rows: pa.Table) -> pa.ChunkedArray:
    """The plugin's own list omits what was never recalled. Here its age decides instead."""
    cutoff = float(deck.now() - deck.settings.agent.unused_days_threshold * DAY)
    return pc.less(pc.max_element_wise(rows["lastRecalled"], rows["timestamp"]), cutoff)


class _Listing:
    """A word is typed a letter at a time, so the last few answers are kept to build on."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.rows = snapshot.derive(Memories).table.select(_COLUMNS)
        self._found: dict[str, Mask] = {}

    def mentions(self, word: str) -> Mask:
        rows, folded = self.rows, word.lower()
        labelled = pc.or_(pc.equal(rows["category"], folded), pc.equal(rows["status"], folded))
        named: Mask = np.asarray(pc.or_(labelled, pc.starts_with(rows["id"], word)))
        return named | self._in_text(word)

    def _in_text(self, word: str) -> Mask:
        known = self._found
        if (found := known.get(word)) is None:
            texts, shorter = self.rows["text"], known.get(word[:-1])
            if shorter is not None and shorter.sum() < _FEW * len(shorter):
                found = shorter.copy()
                found[shorter] = _holding(texts.filter(shorter), word)
            else:
                found = _holding(texts, word)
            self._found = dict([*known.items(), (word, found)][-_WORDS_KEPT:])
        return found


def _holding(texts: pa.ChunkedArray, word: str) -> Mask:
    return np.asarray(pc.match_substring(texts, word, ignore_case=True), bool)

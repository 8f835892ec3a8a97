"""Filtering a scope's memories as an operator types."""

import threading
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import LRUCache
from numpy.typing import NDArray

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.progress import no_progress
from memdeck_core.recalls.recalls import usage_stamps
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import Snapshot

Mask = NDArray[np.bool_]

_COLUMNS = ("id", "text", "scope", "status", "category", "timestamp", "recallCount", "lastRecalled")
_CACHED_WORDS = 32
_SMALL_SHARE = 0.4
"""Below this share of the rows, copying their texts is cheaper than searching all texts."""


@dataclass(frozen=True)
class MemoryFilter:
    """The conditions that a memory must meet to be listed."""

    words: str = ""
    """Each word must be in the text, in any case, or begin the id, or be the category or status."""
    hidden: bool = False
    """Whether to include merged and disabled memories."""
    unused: bool = False
    """Whether to list only what was neither stored nor recalled in `unusedDaysThreshold` days."""


@dataclass(frozen=True)
class FilteredMemories:
    """All memories, and which of them pass a filter."""

    rows: pa.Table
    """Every memory, with the few columns that a list shows. Each version has one such object."""
    wanted: Mask
    """Which rows pass. Filtering the table would copy every text at every key press."""
    counts_recalls: bool = True

    @property
    def count(self) -> int:
        """The number of memories that pass."""
        return int(self.wanted.sum())


def browse(deck: Deck, scope: str | None, memory_filter: MemoryFilter) -> FilteredMemories:
    """Filter the memories of a scope, or with None those of all scopes."""
    matcher = deck.memories().snapshot.derive(_WordMatcher)
    rows = matcher.rows
    wanted = np.ones(rows.num_rows, bool)
    if scope is not None:
        wanted &= np.asarray(is_in(rows["scope"], [scope]))
    if not memory_filter.hidden:
        wanted &= np.asarray(pc.equal(rows["status"], ACTIVE))
    if memory_filter.unused:
        wanted &= np.asarray(_is_unused(deck, rows))
    for word in memory_filter.words.encode(errors="replace").decode().split():
        wanted &= matcher.matches(word)
    return FilteredMemories(rows, wanted, deck.memories().counts_recalls)


def _is_unused(deck: Deck, rows: pa.Table) -> pa.ChunkedArray:
    """Say for each row whether it is unused. One that was never recalled is judged by its age."""
    cutoff = float(deck.now() - deck.settings.agent.unused_days_threshold * DAY)
    is_old = pc.less(pc.max_element_wise(rows["lastRecalled"], rows["timestamp"]), cutoff)
    if deck.memories().counts_recalls:
        return is_old
    stamps = usage_stamps(deck, no_progress)
    used_ids = stamps["id"].filter(pc.greater_equal(stamps["at"], cutoff)).to_pylist()
    return pc.and_not(is_old, is_in(rows["id"], used_ids))


class _WordMatcher:
    """This finds words in one version of the memories.

    A word is typed a letter at a time, so the last few answers are cached to build on.
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self.rows = snapshot.derive(Memories).table.select(_COLUMNS)
        self._text_matches: LRUCache[str, Mask] = LRUCache(_CACHED_WORDS)
        self._lock = threading.Lock()

    def matches(self, word: str) -> Mask:
        """Say for each row whether the word is in its text, begins its id, or is its label."""
        is_category = pc.equal(self.rows["category"], word.lower())
        is_status = pc.equal(self.rows["status"], word.lower())
        begins_id = pc.starts_with(self.rows["id"], word)
        is_outside_text: Mask = np.asarray(pc.or_(pc.or_(is_category, is_status), begins_id))
        return is_outside_text | self._matches_text(word)

    def _matches_text(self, word: str) -> Mask:
        with self._lock:
            matches = self._text_matches.get(word)
            prefix_matches = self._text_matches.get(word[:-1])
        if matches is not None:
            return matches
        texts = self.rows["text"]
        if prefix_matches is not None and prefix_matches.sum() < _SMALL_SHARE * len(texts):
            matches = prefix_matches.copy()
            matches[prefix_matches] = _contains(texts.filter(prefix_matches), word)
        else:
            matches = _contains(texts, word)
        with self._lock:
            self._text_matches[word] = matches
        return matches


def _contains(texts: pa.ChunkedArray, word: str) -> Mask:
    return np.asarray(pc.match_substring(texts, word, ignore_case=True), bool)

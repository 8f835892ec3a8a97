"""Narrowing a scope's memories to those that an operator wants to see."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import filtered
from memdeck_core.store.memories import ACTIVE

_COLUMNS = ("id", "text", "scope", "status", "category", "timestamp", "recallCount", "lastRecalled")


@dataclass(frozen=True)
class Narrowing:
    words: str = ""
    """Each must be in the text, in any case, or begin the id, or be the category or status."""
    hidden: bool = False
    """Include merged and disabled memories."""
    unused: bool = False
    """Only those neither stored nor recalled in the last `unusedDaysThreshold` days."""


def browse(deck: Deck, scope: str | None, narrowing: Narrowing) -> pa.Table:
    """The memories of a scope, or of all, with the few columns that a list shows."""
    rows = deck.memories().table.select(_COLUMNS)
    if scope is not None:
        rows = filtered(rows, pc.equal(rows["scope"], scope))
    if not narrowing.hidden:
        rows = filtered(rows, pc.equal(rows["status"], ACTIVE))
    if narrowing.unused:
        rows = filtered(rows, _is_unused(deck, rows))
    for word in narrowing.words.encode(errors="replace").decode().split():
        rows = filtered(rows, _mentions(rows, word))
    return rows


def _is_unused(deck: Deck, rows: pa.Table) -> pa.ChunkedArray:
    """The plugin's own list omits what was never recalled. Here its age decides instead."""
    cutoff = float(deck.now() - deck.settings.plugin.unused_days_threshold * DAY)
    return pc.less(pc.max_element_wise(rows["lastRecalled"], rows["timestamp"]), cutoff)


def _mentions(rows: pa.Table, word: str) -> pa.ChunkedArray:
    folded = word.lower()
    labelled = pc.or_(pc.equal(rows["category"], folded), pc.equal(rows["status"], folded))
    found = pc.match_substring(rows["text"], word, ignore_case=True)
    return pc.or_(pc.or_(found, labelled), pc.starts_with(rows["id"], word))

"""Counting recalls on the memories themselves, as the plugin does."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from memdeck_core.capture.tables import protect_evidence
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.journal.row_versions import assign
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact, parse_object

_MOST_PROJECTS = 100
_READ = ["id", "scope", "lastRecalled", "recallCount", "metadataJson"]


class Use(NamedTuple):
    memory_id: str
    scope: str
    """Where it was recalled."""
    timestamp: int


def record_usage(deck: Deck, uses: Iterable[Use]) -> None:
    """One commit, on the rows as they are now: a memory deleted since does not come back."""
    by_memory: dict[str, list[Use]] = defaultdict(list)
    for use in uses:
        by_memory[use.memory_id].append(use)
    # The plugin's first versions had no such columns.
    if not by_memory or not set(_READ) <= set(deck.store.snapshot(MEMORIES).schema.names):
        return

    def counted(rows: pa.Table) -> pa.Table:
        values: dict[str, list[Row]] = defaultdict(list)
        for row in rows.select(_READ).to_pylist():
            values[row["id"]].append(_after(row, by_memory[row["id"]]))
        return assign(rows, "id", values)

    protect_evidence(deck)
    deck.store.table(MEMORIES).rewrite(by_memory.keys(), counted)


def _after(row: Row, uses: list[Use]) -> Row:
    values: Row = {
        "lastRecalled": max(row["lastRecalled"] or 0, *(use.timestamp for use in uses)),
        "recallCount": (row["recallCount"] or 0) + len(uses),
    }
    metadata = parse_object(row["metadataJson"])
    if row["scope"] == GLOBAL and metadata is not None:
        known = metadata.get("recalledProjects")
        known = [str(scope) for scope in known] if isinstance(known, list) else []
        projects = list(dict.fromkeys([*known, *(u.scope for u in uses if u.scope != GLOBAL)]))
        if projects != known:
            kept = projects[-_MOST_PROJECTS:]
            values["metadataJson"] = compact({**metadata, "recalledProjects": kept})
            values["projectCount"] = len(kept)
    return values

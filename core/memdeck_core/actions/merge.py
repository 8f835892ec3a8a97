"""Merging memories, in the form in which the plugin writes a merge."""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

from memdeck_core.actions.edges import edge_row
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, MERGED, Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import DISTINCT, EDGES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact, parse_object

_MARKER = '"status":"merged"'


def plan_merge(
    deck: Deck,
    merges: Mapping[str, str],
    apart: Collection[tuple[str, str]] = (),
    memories: Memories | None = None,
) -> Plan:
    """Merge each key into its value, whatever they say, and never again ask about `apart`.

    `memories` is the view in which the choices were made; by default, the latest.
    """
    memories = memories or deck.memories()
    merges = {loser: _end_of_chain(merges, loser) for loser in merges}
    rows = active_rows(memories, {*merges, *merges.values(), *(i for p in apart for i in p)})
    losers = defaultdict(list)
    for loser, survivor in merges.items():
        _require_mergeable(rows[loser], rows[survivor])
        losers[survivor].append(loser)
    values: dict[str, Row] = {}
    for survivor, ids in losers.items():
        for id_ in ids:
            marked = _with_keys(rows[id_], status=MERGED, mergedInto=survivor)
            values[id_] = {"status": MERGED, "metadataJson": marked}
        # A marker that was written with spaces hides nothing, until it is made compact.
        if _MARKER not in (noted := _with_keys(rows[survivor], mergedFrom=ids[0])):
            values[survivor] = {"metadataJson": noted}
    kept = [edge_row(deck, DISTINCT, min(a, b), max(a, b), rows[a]["scope"]) for a, b in apart]
    steps: list[Step] = [Update(MEMORIES, values)] if values else []
    return Plan(
        kind="merge",
        title=_title(len(merges), len(apart)),
        changes=[
            *(Change(id_, "merge", rows[id_]["text"], {"into": to}) for id_, to in merges.items()),
            *(Change(a, "keep-apart", rows[a]["text"], {"from": b}) for a, b in apart),
        ],
        operation=RowChanges(
            [*steps, Insert(EDGES, kept)] if kept else steps,
            basis=memories,
            together=[[survivor, *ids] for survivor, ids in losers.items()],
        ),
        notes=_notes(memories) if merges else [],
    )


def active_rows(memories: Memories, ids: Collection[str]) -> dict[str, Row]:
    """By id. It is an error if one of them is hidden or gone."""
    rows = memories.table.filter(is_in(memories.table["id"], ids))
    columns = ["id", "text", "scope", "status", "visible", "metadataJson"]
    found = {row["id"]: row for row in rows.select(columns).to_pylist() if row["status"] == ACTIVE}
    if lacking := sorted(set(ids) - found.keys()):
        raise RefusedError(
            f"The memory {one_line(lacking[0], 40)} is no longer active.", "Look again, and retry."
        )
    return found


def _end_of_chain(merges: Mapping[str, str], loser: str) -> str:
    """A memory is never merged into one that is hidden by the same plan."""
    survivor = loser
    for _ in merges:
        survivor = merges[survivor]
        if survivor not in merges:
            return survivor
    raise RefusedError("Those merges go in a circle, and would hide every copy.", "Keep one.")


def _require_mergeable(loser: Row, survivor: Row) -> None:
    if loser["scope"] != survivor["scope"]:
        raise RefusedError("Memories of two scopes cannot be merged.", "Move one of them first.")
    if loser["visible"] and not survivor["visible"]:
        raise RefusedError(
            f"A null hides the memory {one_line(survivor['id'], 40)} from the plugin.",
            "Run `memdeck enable` on it first, or keep the other.",
        )


def _with_keys(row: Row, **keys: Any) -> str:
    metadata = parse_object(row["metadataJson"])
    if metadata is None:
        metadata = {"brokenMetadata": row["metadataJson"]}
    text = compact(metadata | keys)
    if text != text.encode(errors="replace").decode():  # JSON can spell half a surrogate pair.
        return json.dumps(metadata | keys, separators=(",", ":"))
    return text


def _title(merged: int, apart: int) -> str:
    merging, keeping = f"Merge {counted(merged, 'memory')}", f"{counted(apart, 'pair')} apart"
    if merged and apart:
        return f"{merging} and keep {keeping}"
    return f"Keep {keeping}" if apart else merging


def _notes(memories: Memories) -> list[str]:
    notes = ["A merged memory stays in the store, and is never recalled."]
    if "status" not in memories.snapshot.schema.names:
        notes.append(
            "This store has no status column, so merges are marked in the metadata alone. "
            "Plugins older than 0.2.5 do not read that mark."
        )
    return notes

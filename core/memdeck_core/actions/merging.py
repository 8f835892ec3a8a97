"""Plans that settle how two memories stand to each other: merged, superseded, or kept apart.

A merge is marked in the row itself, as the agent marks its own. The other two are edges, which lie
in a table of memdeck's.
"""

import json
from collections import defaultdict
from collections.abc import Collection, Mapping
from typing import Any

import pyarrow.compute as pc

from memdeck_core.actions.memories import can_hide, has_status_column, plan_disable
from memdeck_core.actions.selection import active_rows
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Remove, Step, Update
from memdeck_core.store.memories import MERGED, Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import DISTINCT, EDGES, SUPERSEDES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact, parse_object

_MERGE_MARK = '"status":"merged"'
"""A memory is hidden if its metadata holds exactly this text."""


def plan_merge(
    deck: Deck,
    merges: Mapping[str, str],
    apart: Collection[tuple[str, str]] = (),
    memories: Memories | None = None,
) -> Plan:
    """Plan to merge each key into its value, whatever they say, and never to ask about `apart`.

    `memories` is the view in which the choices were made. By default it is the latest.
    """
    memories = memories or deck.memories()
    merges = {copy: _end_of_chain(merges, copy) for copy in merges}
    ids_apart = [id_ for pair in apart for id_ in pair]
    rows = active_rows(memories, {*merges, *merges.values(), *ids_apart})

    changes = []
    copies_by_survivor = defaultdict(list)
    for copy, survivor in merges.items():
        _require_mergeable(deck, rows[copy], rows[survivor])
        copies_by_survivor[survivor].append(copy)
        changes.append(Change(copy, "merge", rows[copy]["text"], {"into": survivor}))
    new_edges = []
    for one, other in apart:
        source, target = sorted((one, other))
        new_edges.append(edge_row(deck, DISTINCT, source, target, rows[one]["scope"]))
        changes.append(Change(one, "keep-apart", rows[one]["text"], {"from": other}))

    steps: list[Step] = []
    if merges and not can_hide(deck, memories):
        steps.append(Remove(MEMORIES, list(merges)))
    elif merges:
        steps.append(Update(MEMORIES, _merge_marks(copies_by_survivor, rows)))
    if new_edges:
        steps.append(Insert(EDGES, new_edges))
    together = [[survivor, *copies] for survivor, copies in copies_by_survivor.items()]
    return Plan(
        kind="merge",
        title=_merge_title(len(merges), len(apart)),
        changes=changes,
        operation=RowChanges(steps, memories, together),
        notes=_merge_notes(deck, memories) if merges else [],
    )


def plan_supersede(deck: Deck, pairs: Collection[tuple[str, str]]) -> Plan:
    """Plan to let the first memory of each pair replace the second, which it contradicts.

    The second is disabled, or else deleted, since the agent knows nothing of edges.
    """
    successors = {outdated: current for current, outdated in pairs}
    if successors.keys() & set(successors.values()):
        raise RefusedError("A memory cannot both stay and be superseded.", "Do one at a time.")
    memories = deck.memories()
    rows = active_rows(memories, {*successors, *successors.values()})
    changes = []
    new_edges = []
    for outdated, current in successors.items():
        changes.append(Change(outdated, "supersede", rows[outdated]["text"], {"by": current}))
        new_edges.append(edge_row(deck, SUPERSEDES, current, outdated, rows[outdated]["scope"]))
    if can_hide(deck, memories):
        steps = [*plan_disable(deck, successors).steps, Insert(EDGES, new_edges)]
        note = "A superseded memory is disabled: it stays in the store, and is never recalled."
    else:
        steps = [Remove(MEMORIES, list(successors)), Insert(EDGES, new_edges)]
        note = _deletion_note(deck, "superseded")
    return Plan(
        kind="supersede",
        title=f"Supersede {counted(len(successors), 'memory')}",
        changes=changes,
        operation=RowChanges(steps, memories, together=list(successors.items())),
        notes=[note],
    )


def edge_row(deck: Deck, kind: str, source: str, target: str, scope: str) -> Row:
    """Return a new edge. Its id follows from what it says, so inserting it twice stores it once."""
    return {
        "id": f"{source} {kind} {target}",
        "kind": kind,
        "source": source,
        "target": target,
        "scope": scope,
        "timestamp": deck.now(),
    }


def edges(deck: Deck, kind: str) -> list[tuple[str, str]]:
    """Return the source and the target of each edge of that kind."""
    rows = deck.store.snapshot(EDGES).read()
    rows = rows.filter(pc.equal(rows["kind"], kind))
    return list(zip(rows["source"].to_pylist(), rows["target"].to_pylist(), strict=True))


def kept_apart(deck: Deck, memories: Memories) -> set[frozenset[str]]:
    """Return the pairs that nobody is to be asked about. A survivor inherits its copies' pairs."""
    pairs = edges(deck, DISTINCT)
    if not pairs:
        return set()
    merged = memories.table.filter(pc.equal(memories.table["status"], MERGED))
    rows = merged.select(["id", "metadataJson"]).to_pylist()
    survivors = {row["id"]: merged_into(row) for row in rows}

    def last_survivor(memory_id: str) -> str:
        seen = set()
        while memory_id in survivors and memory_id not in seen:
            seen.add(memory_id)
            memory_id = survivors[memory_id]
        return memory_id

    return {frozenset(map(last_survivor, pair)) for pair in pairs}


def merged_into(row: Row) -> str:
    """Return the id that a merged row names as its survivor. The metadata may hold anything."""
    metadata = parse_object(row["metadataJson"]) or {}
    return str(metadata.get("mergedInto"))


def _end_of_chain(merges: Mapping[str, str], copy: str) -> str:
    """Return the copy's final survivor, so that it is never merged into one that the plan hides."""
    survivor = copy
    for _ in merges:
        survivor = merges[survivor]
        if survivor not in merges:
            return survivor
    raise RefusedError("Those merges go in a circle, and would hide every copy.", "Keep one.")


def _require_mergeable(deck: Deck, copy: Row, survivor: Row) -> None:
    if copy["scope"] != survivor["scope"]:
        raise RefusedError("Memories of two scopes cannot be merged.", "Move one of them first.")
    if copy["visible"] and not survivor["visible"]:
        raise RefusedError(
            f"A null hides the memory {one_line(survivor['id'], 40)} from {deck.agent.component}.",
            "Run `memdeck enable` on it first, or keep the other.",
        )


def _merge_marks(
    copies_by_survivor: Mapping[str, list[str]], rows: Mapping[str, Row]
) -> dict[str, Row]:
    """Return the new values of the copies and of their survivors."""
    values: dict[str, Row] = {}
    for survivor, copies in copies_by_survivor.items():
        for copy in copies:
            metadata = _metadata_with(rows[copy], status=MERGED, mergedInto=survivor)
            values[copy] = {"status": MERGED, "metadataJson": metadata}
        metadata = _metadata_with(rows[survivor], mergedFrom=copies[0])
        # A mark that was written with spaces hides nothing, until the JSON is made compact.
        if _MERGE_MARK not in metadata:
            values[survivor] = {"metadataJson": metadata}
    return values


def _metadata_with(row: Row, **keys: Any) -> str:
    """Return a row's metadata with further keys. Metadata that does not parse is kept as text."""
    metadata = parse_object(row["metadataJson"])
    if metadata is None:
        metadata = {"brokenMetadata": row["metadataJson"]}
    text = compact(metadata | keys)
    if text != text.encode(errors="replace").decode():  # JSON can spell half a surrogate pair.
        return json.dumps(metadata | keys, separators=(",", ":"))
    return text


def _merge_title(merge_count: int, apart_count: int) -> str:
    memories = counted(merge_count, "memory")
    pairs = counted(apart_count, "pair")
    if merge_count and apart_count:
        return f"Merge {memories} and keep {pairs} apart"
    return f"Keep {pairs} apart" if apart_count else f"Merge {memories}"


def _deletion_note(deck: Deck, adjective: str) -> str:
    return f"{deck.agent.title} cannot hide a memory, so a {adjective} one is deleted."


def _merge_notes(deck: Deck, memories: Memories) -> list[str]:
    if not can_hide(deck, memories):
        return [_deletion_note(deck, "merged")]
    notes = ["A merged memory stays in the store, and is never recalled."]
    if not has_status_column(memories):
        notes.append(
            "This store has no status column, so merges are marked in the metadata alone. "
            f"The oldest versions of {deck.agent.component} do not read that mark."
        )
    return notes

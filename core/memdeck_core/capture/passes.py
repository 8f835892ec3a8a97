"""Consolidation's passes. They read the edges and the rows that those name, never the store."""

from collections.abc import Collection

import pyarrow as pa

from memdeck_core.actions.merging import edge_row
from memdeck_core.capture import value
from memdeck_core.capture.candidate import Origin, Permanence
from memdeck_core.capture.links import GUESSED, Link, edges_of_kind
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.store.arrow import conform, is_in, with_column
from memdeck_core.store.memories import ACTIVE, DISABLED, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import DISTINCT, EDGES, PROVENANCE
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted

LOW_VALUE = 0.02

_COLUMNS = [*value.COLUMNS, "text", "scope", "status", "metadataJson"]
_UNTRUSTED = [origin for origin in Origin if not origin.trusted]


def plan_passes(deck: Deck, scope: str, *, guesses: bool = True) -> Plan:
    """Disable the scope's memories that are contradicted, superseded or worn out.

    With `guesses` off, a contradiction counts only if someone stated it.
    """
    edges = _binding_edges(deck, guesses)
    ends = _active(deck, {edge[end] for edge in edges for end in ("source", "target")})
    live = {row["id"]: row for row in ends.to_pylist()}
    untrusted = _untrusted(deck, live.keys())
    going: dict[str, Change] = {}
    new_edges = []
    # Supersession comes first: what it removes can no longer win a contradiction.
    for edge in sorted(edges, key=lambda edge: edge["kind"] != Link.SUPERSEDES):
        stays, goes = live.get(edge["source"]), live.get(edge["target"])
        if stays is None or goes is None or goes["id"] in going or _leads_to(going, stays, goes):
            continue
        if contradicts := edge["kind"] == Link.CONTRADICTS:
            if stays["id"] in going:
                continue
            goes, stays = sorted((goes, stays), key=lambda row: _standing(row, untrusted))
        if goes["scope"] == scope:
            detail = {"pass": "contradiction" if contradicts else "supersession", "by": stays["id"]}
            going[goes["id"]] = Change(goes["id"], "disable", goes["text"] or "", detail)
            if contradicts:
                new_edges.append(edge_row(deck, Link.SUPERSEDES, stays["id"], goes["id"], scope))
    for row in _worn_out(deck, scope):
        change = Change(row["id"], "disable", row["text"] or "", {"pass": "low-value"})
        going.setdefault(row["id"], change)
    return Plan(
        kind="settle",
        title=f"Disable {counted(len(going), 'outdated memory')}",
        changes=list(going.values()),
        operation=RowChanges(_steps(deck, going.keys(), new_edges)),
        command=shell_command("tool", "memory_settle", f"scope={scope}", "confirm=true"),
    )


def _binding_edges(deck: Deck, guesses: bool) -> list[Row]:
    """Less those between two memories of which an operator has said that both are to stay."""
    apart = {_ends(edge) for edge in edges_of_kind(deck, [DISTINCT]).to_pylist()}
    edges = edges_of_kind(deck, (Link.CONTRADICTS, Link.SUPERSEDES)).to_pylist()
    return [e for e in edges if (guesses or e["weight"] != GUESSED) and _ends(e) not in apart]


def _ends(edge: Row) -> frozenset[str]:
    return frozenset((edge["source"], edge["target"]))


def _active(deck: Deck, ids: Collection[str]) -> pa.Table:
    schema = pa.schema([MEMORIES.schema.field(name) for name in _COLUMNS])
    stored = deck.store.snapshot(MEMORIES).select("id", set(ids) - {None}, _COLUMNS)
    rows = conform(stored, schema, MEMORIES.defaults)
    rows = with_column(rows, "status", status_of(rows))
    return rows.filter(is_in(rows["status"], [ACTIVE]))


def _untrusted(deck: Deck, ids: Collection[str]) -> set[str]:
    rows = deck.store.snapshot(PROVENANCE).select("id", ids, ["id", "origin"])
    return set(rows["id"].filter(is_in(rows["origin"], _UNTRUSTED)).to_pylist())


def _standing(row: Row, untrusted: Collection[str]) -> tuple[bool, float]:
    """The newer of two wins, but never a document or a tool over a person."""
    return row["id"] not in untrusted, row["timestamp"] or 0


def _leads_to(going: dict[str, Change], start: Row, end: Row) -> bool:
    """Whether `start` gives way to `end`, however indirectly. One of a circle has to stay."""
    at = start["id"]
    while at in going:
        at = going[at].detail["by"]
    return bool(at == end["id"])


def _worn_out(deck: Deck, scope: str) -> list[Row]:
    """Only a memory that was stored as transient can wear out."""
    rows = _active(deck, value.with_permanence(deck, Permanence.TRANSIENT))
    rows = rows.filter(is_in(rows["scope"], [scope]))
    if not rows.num_rows:
        return []
    return list(rows.filter(value.values(deck, rows) < LOW_VALUE).to_pylist())


def _steps(deck: Deck, ids: Collection[str], edges: list[Row]) -> list[Step]:
    if not ids:
        return []
    if "status" not in deck.store.snapshot(MEMORIES).schema.names:
        raise RefusedError(
            "This store was written by a plugin older than 0.2.7, which cannot hide a memory.",
            "Upgrade the plugin.",
        )
    hiding = Update(MEMORIES, {id_: {"status": DISABLED} for id_ in ids})
    return [hiding, Insert(EDGES, edges)] if edges else [hiding]

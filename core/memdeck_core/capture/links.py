"""Edges between memories."""

from collections.abc import Collection
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.merging import edge_row, plan_supersede
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memory
from memdeck_core.store.tables.memory_details import EDGES
from memdeck_core.store.tables.spec import Row

STATED, GUESSED = 1.0, 0.5
"""The weight of an edge that someone stated, and of one that the write gate detected."""


class Link(StrEnum):
    SUPERSEDES = "supersedes"
    CONTRADICTS = "contradicts"
    CAUSES = "causes"
    PART_OF = "part_of"
    RELATED = "related"


def guessed_contradiction(deck: Deck, source: str, target: str, scope: str) -> Row:
    return {**edge_row(deck, Link.CONTRADICTS, source, target, scope), "weight": GUESSED}


def edges_of_kind(deck: Deck, kinds: Collection[str]) -> pa.Table:
    rows = deck.store.snapshot(EDGES).read()
    return rows.filter(is_in(rows["kind"], kinds))


def edges_at(deck: Deck, memory_id: str) -> list[Row]:
    rows = deck.store.snapshot(EDGES).read()
    touching = pc.or_(pc.equal(rows["source"], memory_id), pc.equal(rows["target"], memory_id))
    return list(rows.filter(touching).select(["kind", "source", "target", "weight"]).to_pylist())


def plan_link(deck: Deck, kind: Link, source: Memory, target: Memory) -> Plan:
    """With `supersedes`, the target stops being recalled at once."""
    if source.id == target.id:
        raise BadInputError("A memory cannot be linked to itself.", "Name two memories.")
    if kind is Link.SUPERSEDES:
        if source.status != ACTIVE:
            raise BadInputError(
                f"The memory {source.id} is {source.status}, so neither would be recalled.",
                "Enable it first.",
            )
        return plan_supersede(deck, [(source.id, target.id)])
    edge = edge_row(deck, kind, source.id, target.id, source.scope)
    known = deck.store.snapshot(EDGES).select("id", [edge["id"]], ["weight"])["weight"].to_pylist()
    if STATED in known:
        return Plan("link", "Link 2 memories")
    return Plan(
        kind="link",
        title="Link 2 memories",
        changes=[Change(source.id, "link", source.text, {"kind": kind, "target": target.id})],
        operation=RowChanges(
            [Update(EDGES, {edge["id"]: {"weight": STATED}}) if known else Insert(EDGES, [edge])]
        ),
    )

"""Links between memories, and the passes that disable the memories which are out of date.

There are three passes: supersession, contradiction and low value. They read the links and the
rows that those name, and never the whole table of memories.
"""

from collections.abc import Collection
from enum import StrEnum

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.merging import edge_row, plan_supersede
from memdeck_core.capture.candidate import Origin, Permanence
from memdeck_core.capture.pruning import (
    VALUE_COLUMNS,
    count_active,
    ids_with_permanence,
    memory_values,
)
from memdeck_core.clock import MINUTE
from memdeck_core.config.sections import PassTriggers
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import unattended
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Outcome, Plan, shell_command
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.store.arrow import conform, is_in, with_column
from memdeck_core.store.memories import ACTIVE, DISABLED, Memory, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import DISTINCT, EDGES, PROVENANCE
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted

_STATED_WEIGHT = 1.0
"""An edge has this weight if someone stated it."""
_GUESSED_WEIGHT = 0.5
"""An edge has this weight if the write gate detected it."""
_LOW_VALUE = 0.02
_COLUMNS = [*VALUE_COLUMNS, "text", "scope", "status", "metadataJson"]
_UNTRUSTED_ORIGINS = [origin for origin in Origin if not origin.trusted]


class LinkKind(StrEnum):
    """How the source of an edge relates to its target."""

    SUPERSEDES = "supersedes"
    CONTRADICTS = "contradicts"
    CAUSES = "causes"
    PART_OF = "part_of"
    RELATED = "related"


class PassTimer:
    """Runs the passes on every scope at the interval that the settings give, starting at once.

    Get it with `deck.shared(PassTimer)`, and call `tick` often.
    """

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._due_at = 0

    def tick(self) -> None:
        """Run the passes if they are due."""
        deck = self._deck
        minutes = deck.settings.own(PassTriggers).every_minutes
        if not minutes or deck.now() < self._due_at:
            return
        self._due_at = deck.now() + minutes * MINUTE
        scopes = pc.unique(deck.store.snapshot(MEMORIES).read(["scope"])["scope"])
        for scope in scopes.drop_null().to_pylist():
            run_passes(deck, scope)


# Links


def plan_link(deck: Deck, kind: LinkKind, source: Memory, target: Memory) -> Plan:
    """Plan to link two memories. With `supersedes`, the target stops being recalled at once."""
    if source.id == target.id:
        raise BadInputError("A memory cannot be linked to itself.", "Name two memories.")
    if kind is LinkKind.SUPERSEDES:
        if source.status != ACTIVE:
            cause = f"The memory {source.id} is {source.status}, so neither would be recalled."
            raise BadInputError(cause, "Enable it first.")
        return plan_supersede(deck, [(source.id, target.id)])
    edge = edge_row(deck, kind, source.id, target.id, source.scope)
    existing = deck.store.snapshot(EDGES).select("id", [edge["id"]], ["weight"])
    if _STATED_WEIGHT in existing["weight"].to_pylist():
        return Plan("link", "Link 2 memories")
    step: Step = Insert(EDGES, [edge])
    if existing.num_rows:
        step = Update(EDGES, {edge["id"]: {"weight": _STATED_WEIGHT}})
    return Plan(
        kind="link",
        title="Link 2 memories",
        changes=[Change(source.id, "link", source.text, {"kind": kind, "target": target.id})],
        operation=RowChanges([step]),
    )


def links_of(deck: Deck, memory_id: str) -> list[Row]:
    """Return the edges that begin or end at a memory."""
    rows = deck.store.snapshot(EDGES).read()
    touching = pc.or_(pc.equal(rows["source"], memory_id), pc.equal(rows["target"], memory_id))
    return list(rows.filter(touching).select(["kind", "source", "target", "weight"]).to_pylist())


def guessed_contradiction(deck: Deck, source: str, target: str, scope: str) -> Row:
    """Return the edge for a contradiction that the write gate detected and nobody has stated."""
    edge = edge_row(deck, LinkKind.CONTRADICTS, source, target, scope)
    return {**edge, "weight": _GUESSED_WEIGHT}


# Passes


def run_passes(deck: Deck, scope: str) -> Outcome:
    """Disable what is out of date in the scope, as one automatic action."""
    guesses = deck.settings.own(PassTriggers).settle_guesses
    with deck.store.writing():
        return apply(unattended(deck), plan_passes(deck, scope, guesses=guesses))


def run_passes_after_ingest(deck: Deck, scope: str) -> None:
    """Run the passes if the settings ask for that after every write, or at the scope's size."""
    triggers = deck.settings.own(PassTriggers)
    if triggers.after_ingest or (
        triggers.above_size and count_active(deck.memories(), scope) > triggers.above_size
    ):
        run_passes(deck, scope)


def plan_passes(deck: Deck, scope: str, *, guesses: bool = True) -> Plan:
    """Plan to disable the scope's memories that are superseded, contradicted or of low value.

    With `guesses` off, a contradiction counts only if someone stated it.
    """
    changes = _outdated_by_links(deck, scope, guesses)
    new_edges = [
        edge_row(deck, LinkKind.SUPERSEDES, change.detail["by"], change.id, scope)
        for change in changes.values()
        if change.detail["pass"] == "contradiction"
    ]
    for row in _low_value_rows(deck, scope):
        changes.setdefault(row["id"], _disabling(row, {"pass": "low-value"}))
    steps: list[Step] = []
    if changes:
        _require_status_column(deck)
        steps.append(Update(MEMORIES, {id_: {"status": DISABLED} for id_ in changes}))
    if new_edges:
        steps.append(Insert(EDGES, new_edges))
    return Plan(
        kind="settle",
        title=f"Disable {counted(len(changes), 'outdated memory')}",
        changes=list(changes.values()),
        operation=RowChanges(steps),
        command=shell_command("tool", "memory_settle", f"scope={scope}", "confirm=true"),
    )


def _outdated_by_links(deck: Deck, scope: str, guesses: bool) -> dict[str, Change]:
    """Return a change for each of the scope's memories that gives way to another, by id."""
    edges = _binding_edges(deck, guesses)
    linked_ids = {id_ for edge in edges for id_ in _ends(edge)}
    active = {row["id"]: row for row in _active_rows(deck, linked_ids).to_pylist()}
    untrusted = _untrusted_among(deck, active.keys())

    def precedence(row: Row) -> tuple[bool, float]:
        """The newer of two wins, but never a document or a tool over a person."""
        return row["id"] not in untrusted, row["timestamp"] or 0

    changes: dict[str, Change] = {}
    # Supersession comes first: what it removes can no longer win a contradiction.
    for edge in sorted(edges, key=lambda edge: edge["kind"] != LinkKind.SUPERSEDES):
        winner = active.get(edge["source"])
        loser = active.get(edge["target"])
        if winner is None or loser is None or loser["id"] in changes:
            continue
        if _final_successor(changes, winner["id"]) == loser["id"]:
            continue  # These links form a circle, and one of its memories has to stay.
        name = "supersession"
        if edge["kind"] == LinkKind.CONTRADICTS:
            if winner["id"] in changes:
                continue
            name = "contradiction"
            loser, winner = sorted((loser, winner), key=precedence)
        if loser["scope"] == scope:
            changes[loser["id"]] = _disabling(loser, {"pass": name, "by": winner["id"]})
    return changes


def _binding_edges(deck: Deck, guesses: bool) -> list[Row]:
    """Return the edges that can disable a memory, except for pairs that an operator kept apart."""
    rows = deck.store.snapshot(EDGES).read()
    distinct = rows.filter(is_in(rows["kind"], [DISTINCT])).to_pylist()
    distinct_pairs = {_ends(edge) for edge in distinct}
    kinds = (LinkKind.CONTRADICTS, LinkKind.SUPERSEDES)
    edges = rows.filter(is_in(rows["kind"], kinds)).to_pylist()
    if not guesses:
        edges = [edge for edge in edges if edge["weight"] != _GUESSED_WEIGHT]
    return [edge for edge in edges if _ends(edge) not in distinct_pairs]


def _ends(edge: Row) -> frozenset[str]:
    return frozenset((edge["source"], edge["target"]))


def _final_successor(changes: dict[str, Change], memory_id: str) -> str:
    """Return the memory that this one gives way to in the end, which may be itself."""
    while memory_id in changes:
        memory_id = changes[memory_id].detail["by"]
    return memory_id


def _untrusted_among(deck: Deck, ids: Collection[str]) -> set[str]:
    rows = deck.store.snapshot(PROVENANCE).select("id", ids, ["id", "origin"])
    return set(rows["id"].filter(is_in(rows["origin"], _UNTRUSTED_ORIGINS)).to_pylist())


def _low_value_rows(deck: Deck, scope: str) -> list[Row]:
    """Return the memories that are no longer worth recalling. Only transient ones can be."""
    rows = _active_rows(deck, ids_with_permanence(deck, Permanence.TRANSIENT))
    rows = rows.filter(is_in(rows["scope"], [scope]))
    if not rows.num_rows:
        return []
    return list(rows.filter(memory_values(deck, rows) < _LOW_VALUE).to_pylist())


def _active_rows(deck: Deck, ids: Collection[str]) -> pa.Table:
    """Read the active memories among `ids`, and no other rows."""
    schema = pa.schema([MEMORIES.schema.field(name) for name in _COLUMNS])
    stored = deck.store.snapshot(MEMORIES).select("id", set(ids) - {None}, _COLUMNS)
    rows = conform(stored, schema, MEMORIES.defaults)
    rows = with_column(rows, "status", status_of(rows))
    return rows.filter(is_in(rows["status"], [ACTIVE]))


def _disabling(row: Row, detail: dict[str, str]) -> Change:
    return Change(row["id"], "disable", row["text"] or "", detail)


def _require_status_column(deck: Deck) -> None:
    if "status" not in deck.store.snapshot(MEMORIES).schema.names:
        component = deck.agent.component
        raise RefusedError(
            f"This store was written by an old version of {component}, which cannot hide a memory.",
            f"Upgrade {component}.",
        )

"""Moving memories to another scope."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.selection import changes_for, command_for, select
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.journal.steps import Update
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE, RATINGS, RETRIEVALS
from memdeck_core.store.tables.memory_details import EDGES, QUARANTINE
from memdeck_core.text.display import counted, one_line

_LISTED = (EPISODES, FACTS, QUEUE, QUARANTINE)
"""Their rows move with a scope, and are shown in the plan."""
_UNLISTED = (TASKS, EDGES, RATINGS, RETRIEVALS)


def plan_move(deck: Deck, scope: str, to: str) -> Plan:
    """Join a whole scope to another, as when a renamed remote or folder has stranded it.

    Feedback goes along, since it only affects ranking within its own scope. Captures and recalls
    stay: they record what happened in the old scope.
    """
    if scope == to:
        raise BadInputError("The two scopes are the same.", "Name another scope to move to.")
    memories, command = deck.memories(), shell_command("move", scope, to)
    plan = rescope(deck, memories, memories.within([scope], hidden=True), "move", to, command)
    ids, changes = {EVENTS: deck.events().within([scope], kind=FEEDBACK)["id"]}, [*plan.changes]
    for spec in (*_LISTED, *_UNLISTED):
        rows = deck.store.snapshot(spec).select("scope", [scope], ["id", "text"])
        ids[spec] = rows["id"]
        if spec in _LISTED and rows.num_rows:
            changes += changes_for(rows, "move", {"scope": to})
    along = [
        Update(spec, {id_: {"scope": to} for id_ in each.to_pylist()})
        for spec, each in ids.items()
        if len(each)
    ]
    notes = [*plan.notes] if plan.steps or not along else []
    if (feedback := len(ids[EVENTS])) + (tasks := len(ids[TASKS])):
        counts = f"{counted(feedback, 'feedback event')} and {counted(tasks, 'task episode')}"
        notes.insert(0, f"{counts} move too. Past captures and recalls stay.")
    operation = RowChanges([*plan.steps, *along], memories)
    return with_agent_notes(
        deck, replace(plan, operation=operation, changes=changes, notes=notes, command=command)
    )


def plan_move_memories(deck: Deck, ids: Iterable[str], to: str) -> Plan:
    memories = deck.memories()
    rows = select(memories, ids)
    return rescope(deck, memories, rows, "move", to, command_for("rescope", rows, "--scope", to))


def new_scope_note(deck: Deck, scope: str) -> list[str]:
    """Return a note for a plan that writes to `scope`, if that would start it."""
    if scope in scope_names(deck):
        return []
    return [f"This starts a new scope, {one_line(scope, 80)}."]


def rescope(
    deck: Deck,
    memories: Memories,
    rows: pa.Table,
    kind: str,
    to: str,
    command: str,
    notes: Sequence[str] = (),
) -> Plan:
    """The plan that puts those of `rows` that are elsewhere into the scope `to`."""
    rows = rows.filter(pc.not_equal(rows["scope"], to))
    name = scope_names(deck).get(to, to)
    title = f"{kind.capitalize()} {counted(rows.num_rows, 'memory')} to {name}"
    if not rows.num_rows:
        return Plan(kind, title, notes=[f"No memory is outside {name}."])
    plan = Plan(
        kind=kind,
        title=title,
        changes=changes_for(rows, kind, {"scope": to}),
        operation=RowChanges(
            [Update(MEMORIES, {id_: {"scope": to} for id_ in rows["id"].to_pylist()})],
            basis=memories,
        ),
        notes=[*notes, *new_scope_note(deck, to), *_over_cap(deck, memories, rows, to)],
        command=command,
    )
    return with_agent_notes(deck, plan)


def _over_cap(deck: Deck, memories: Memories, rows: pa.Table, to: str) -> list[str]:
    total = memories.within([to]).num_rows + rows["status"].to_pylist().count(ACTIVE)
    cap = deck.settings.agent.max_entries_per_scope
    if total <= cap:
        return []
    return [
        f"The scope will hold {total:,} memories, over its cap of {cap:,}. At its next capture "
        "there the plugin deletes the excess for good: raise maxEntriesPerScope first."
    ]

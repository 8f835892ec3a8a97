"""Moving memories to another scope."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.plan import Plan, shell_command
from memdeck_core.actions.selection import changes_for, command_for, select
from memdeck_core.actions.steps import Step, Update
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE, RATINGS, RETRIEVALS
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES, TASKS
from memdeck_core.text.display import counted


def plan_move(deck: Deck, scope: str, to: str) -> Plan:
    """Join a whole scope to another, as when a renamed remote or folder has stranded it.

    Feedback goes along, since it only affects ranking within its own scope, and so do task
    episodes. Captures and recalls stay: they record what happened in the old scope.
    """
    if scope == to:
        raise BadInputError("The two scopes are the same.", "Name another scope to move to.")
    memories = deck.memories()
    rows = memories.within([scope], hidden=True)
    feedback = deck.events().within([scope], kind="feedback")["id"].to_pylist()
    tasks = deck.store.snapshot(TASKS).select("scope", [scope], ["id"])["id"].to_pylist()
    extra = [
        Update(spec, {id_: {"scope": to} for id_ in ids})
        for spec, ids in ((EVENTS, feedback), (TASKS, tasks))
        if ids
    ]
    along = f"{counted(len(feedback), 'feedback event')} and {counted(len(tasks), 'task episode')}"
    notes = [f"{along} move too. Past captures and recalls stay."]
    command = shell_command("move", scope, to)
    plan = rescope(deck, memories, rows, "move", to, command, notes if extra else (), extra)
    return _with_conversations(deck, replace(plan, command=command), scope, to)


def _with_conversations(deck: Deck, plan: Plan, scope: str, to: str) -> Plan:
    """Episodes and facts go along, with their ratings and whatever is still queued."""
    steps, changes = list(plan.steps), list(plan.changes)
    for spec in (EPISODES, FACTS, QUEUE, RATINGS, RETRIEVALS):
        rows = deck.store.snapshot(spec).select("scope", [scope], ["id", "text"])
        if rows.num_rows:
            steps.append(Update(spec, {id_: {"scope": to} for id_ in rows["id"].to_pylist()}))
        if "text" in rows.column_names:
            changes += changes_for(rows, "move", {"scope": to})
    return replace(plan, steps=steps, changes=changes)


def plan_move_memories(deck: Deck, ids: Iterable[str], to: str) -> Plan:
    memories = deck.memories()
    rows = select(memories, ids)
    return rescope(deck, memories, rows, "move", to, command_for("rescope", rows, "--scope", to))


def rescope(
    deck: Deck,
    memories: Memories,
    rows: pa.Table,
    kind: str,
    to: str,
    command: str,
    notes: Sequence[str] = (),
    extra: Sequence[Step] = (),
) -> Plan:
    """The plan that puts those of `rows` that are elsewhere into the scope `to`."""
    rows = rows.filter(pc.not_equal(rows["scope"], to))
    name = scope_names(deck).get(to, to)
    title = f"{kind.capitalize()} {counted(rows.num_rows, 'memory')} to {name}"
    if not rows.num_rows:
        return Plan(kind, title, notes=[f"No memory is outside {name}."])
    return Plan(
        kind=kind,
        title=title,
        changes=changes_for(rows, kind, {"scope": to}),
        steps=[Update(MEMORIES, {id_: {"scope": to} for id_ in rows["id"].to_pylist()}), *extra],
        basis=memories,
        notes=[*notes, *_over_cap(deck, memories, rows, to)],
        command=command,
    )


def _over_cap(deck: Deck, memories: Memories, rows: pa.Table, to: str) -> list[str]:
    total = memories.within([to]).num_rows + rows["status"].to_pylist().count(ACTIVE)
    cap = deck.settings.plugin.max_entries_per_scope
    if total <= cap:
        return []
    return [
        f"The scope will hold {total:,} memories, over its cap of {cap:,}. At its next capture "
        "there the plugin deletes the excess for good: raise maxEntriesPerScope first."
    ]

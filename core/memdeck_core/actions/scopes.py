"""Plans that move memories between scopes, and that name a scope."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import islice

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.selection import changes_for, command_for, select
from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove, Step, Update
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.scopes.catalog import check_scope_name, scope_name, scope_names
from memdeck_core.store.arrow import is_in, with_column
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.common import EVENTS, MEMORIES, TASKS
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE, RATINGS, RETRIEVALS
from memdeck_core.store.tables.memory_details import EDGES, QUARANTINE, SCOPE_NAMES
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import counted, one_line

_PREVIEWED_TABLES = (EPISODES, FACTS, QUEUE, QUARANTINE)
"""The rows of these tables move with their scope, and the plan lists them."""
_SUPPORTING_TABLES = (TASKS, EDGES, RATINGS, RETRIEVALS)
"""The rows of these tables move with their scope too, but are not listed."""
_TURNS_IN_A_FORECAST = 50


def plan_move(deck: Deck, scope: str, to: str) -> Plan:
    """Plan to join a whole scope to another, as when a renamed remote or folder has stranded it.

    Feedback goes along, since it only affects ranking within its own scope. Captures and recalls
    stay, since they record what happened in the old scope.
    """
    if scope == to:
        raise BadInputError("The two scopes are the same.", "Name another scope to move to.")
    memories = deck.memories()
    plan = _plan_rescope(deck, memories, memories.within([scope], hidden=True), "move", to)

    changes = list(plan.changes)
    ids_by_table = {EVENTS: deck.events().within([scope], kind=FEEDBACK)["id"].to_pylist()}
    for spec in (*_PREVIEWED_TABLES, *_SUPPORTING_TABLES):
        rows = deck.store.snapshot(spec).select("scope", [scope], ["id", "text"])
        ids_by_table[spec] = rows["id"].to_pylist()
        if spec in _PREVIEWED_TABLES and rows.num_rows:
            changes += changes_for(rows, "move", {"scope": to})
    other_steps = [_set_scope(spec, ids, to) for spec, ids in ids_by_table.items() if ids]

    notes = []
    if ids_by_table[EVENTS] or ids_by_table[TASKS]:
        feedback = counted(len(ids_by_table[EVENTS]), "feedback event")
        tasks = counted(len(ids_by_table[TASKS]), "task episode")
        notes.append(f"{feedback} and {tasks} move too. Past captures and recalls stay.")
    if plan.steps or not other_steps:  # Otherwise its note would say that nothing moves.
        notes.extend(plan.notes)
    plan = replace(
        plan,
        changes=changes,
        operation=RowChanges([*plan.steps, *other_steps], memories),
        notes=notes,
        command=shell_command("move", scope, to),
    )
    return with_agent_notes(deck, plan)


def plan_move_memories(deck: Deck, ids: Iterable[str], to: str) -> Plan:
    """Plan to move some memories to another scope."""
    memories = deck.memories()
    rows = select(memories, ids)
    command = command_for("rescope", rows, "--scope", to)
    return with_agent_notes(deck, _plan_rescope(deck, memories, rows, "move", to, command))


def plan_promote(deck: Deck, ids: Iterable[str], *, forecast: bool = False) -> Plan:
    """Plan to share memories with every project, by moving them to the global scope.

    With `forecast`, the plan also says whether the agent would recall them, which takes a moment.
    """
    memories = deck.memories()
    rows = select(memories, ids)
    notes = [global_warning(deck)]
    if forecast and rows.num_rows:
        origin = rows["scope"][0].as_py()
        notes.append(_promotion_preview(deck, set(rows["id"].to_pylist()), origin))
    command = command_for("promote", rows)
    plan = _plan_rescope(deck, memories, rows, "promote", GLOBAL, command, notes)
    return with_agent_notes(deck, plan)


def plan_demote(deck: Deck, ids: Iterable[str], scope: str) -> Plan:
    """Plan to confine global memories to one project."""
    if scope == GLOBAL:
        raise BadInputError("A memory cannot be demoted to global.", "Name a project's scope.")
    memories = deck.memories()
    rows = select(memories, ids)
    for row in rows.select(["id", "scope"]).to_pylist():
        if row["scope"] not in (GLOBAL, scope):
            raise BadInputError(
                f"The memory {row['id']} is not global.",
                "`memdeck rescope` moves a memory from one project to another.",
            )
    command = command_for("demote", rows, "--scope", scope)
    notes = ["Other projects will no longer recall it."]
    plan = _plan_rescope(deck, memories, rows, "demote", scope, command, notes)
    return with_agent_notes(deck, plan)


def plan_name_scope(deck: Deck, scope: str, name: str) -> Plan:
    """Plan to call the scope `name`. An empty name gives it back the name of its folder."""
    name = " ".join(name.split())
    stored = deck.store.snapshot(SCOPE_NAMES).select("scope", [scope])
    present_name = stored["name"][0].as_py() if stored.num_rows else ""
    if name == present_name:
        return Plan("name-scope", "Rename 1 scope", notes=["The scope already has that name."])
    if name:
        check_scope_name(deck, scope, name)

    step: Step
    if not name:
        step = Remove(SCOPE_NAMES, [scope])
    elif stored.num_rows:
        step = Update(SCOPE_NAMES, {scope: {"name": name}})
    else:
        step = Insert(SCOPE_NAMES, [{"scope": scope, "name": name}])
    return Plan(
        kind="name-scope",
        title="Rename 1 scope",
        changes=[Change(scope, "rename", name)],
        operation=RowChanges([step]),
        command=shell_command("name-scope", scope, name or "--reset"),
    )


def global_warning(deck: Deck) -> str:
    """Return a sentence that says how a global memory fares in the agent's ranking."""
    ranking = deck.agent.ranking
    if ranking is None:
        return deck.agent.not_available("A forecast of how a global memory ranks")
    return ranking.describe_global()


def new_scope_notes(deck: Deck, scope: str) -> list[str]:
    """Return a note for a plan that writes to `scope`, if that would start it.

    A scope for which the agent has no place is refused.
    """
    deck.agent.require_scope(scope)
    if scope in scope_names(deck):
        return []
    return [f"This starts a new scope, {one_line(scope, 80)}."]


def _plan_rescope(
    deck: Deck,
    memories: Memories,
    rows: pa.Table,
    kind: str,
    to: str,
    command: str = "",
    notes: Sequence[str] = (),
) -> Plan:
    """Plan to put those of `rows` that are elsewhere into the scope `to`."""
    rows = rows.filter(pc.not_equal(rows["scope"], to))
    name = scope_name(deck, to)
    title = f"{kind.capitalize()} {counted(rows.num_rows, 'memory')} to {name}"
    if not rows.num_rows:
        return Plan(kind, title, notes=[f"No memory is outside {name}."])
    return Plan(
        kind=kind,
        title=title,
        changes=changes_for(rows, kind, {"scope": to}),
        operation=RowChanges([_set_scope(MEMORIES, rows["id"].to_pylist(), to)], memories),
        notes=[*notes, *new_scope_notes(deck, to), *_cap_notes(deck, memories, rows, to)],
        command=command,
    )


def _set_scope(spec: TableSpec, ids: Iterable[str], scope: str) -> Update:
    return Update(spec, {id_: {"scope": scope} for id_ in ids})


def _cap_notes(deck: Deck, memories: Memories, arriving: pa.Table, scope: str) -> list[str]:
    """Return a warning if the arriving rows take the scope over the agent's cap."""
    total = memories.within([scope]).num_rows + arriving["status"].to_pylist().count(ACTIVE)
    cap = deck.settings.agent.max_entries_per_scope
    if total <= cap or Capability.CAP not in deck.agent.capabilities:
        return []
    return [
        f"The scope will hold {total:,} memories, over its cap of {cap:,}. At its next capture "
        f"there {deck.agent.component} deletes the excess for good: raise maxEntriesPerScope first."
    ]


def _promotion_preview(deck: Deck, ids: Collection[str], origin: str) -> str:
    """Say how often the agent would have recalled these, were they global.

    This runs the agent's ranking on the recent questions of projects other than `origin`.
    """
    unknown = "Whether it would ever be recalled is unknown."
    ranking = deck.agent.ranking
    if ranking is None:
        reason = deck.agent.not_available("The agent's own ranking")
        return f"{unknown} {reason}"
    other_turns = (call for call in recent_turns(deck) if call.scope != origin)
    latest_turns = islice(other_turns, _TURNS_IN_A_FORECAST)
    questions = [(call.scope, call.query) for call in latest_turns if call.query]
    if not questions:
        return f"{unknown} No conversation of another project is at hand."
    try:
        embedder = deck.embedder()
        if embedder is None:
            return f"{unknown} Embedding is turned off."
        vectors = embedder.embed([query for _, query in questions])
    except ModelError as error:
        return f"{unknown} {error.cause}"

    memories = deck.memories()
    scopes = pc.if_else(is_in(memories.rows["id"], ids), GLOBAL, memories.rows["scope"])
    promoted = memories.supposing(with_column(memories.rows, "scope", scopes))
    recall_count = 0
    for (scope, query), vector in zip(questions, vectors, strict=True):
        hits = ranking.inject(AgentQuery(query, vector, scope, deck.now()), promoted)
        if any(hit.id in ids for hit in hits):
            recall_count += 1
    return (
        f"As global, it would be injected in {recall_count} of the last "
        f"{counted(len(questions), 'turn')} of other projects."
    )

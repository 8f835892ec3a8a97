"""Plans that add, reword, hide and delete memories. All of them can be undone."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.scopes import new_scope_notes
from memdeck_core.actions.selection import changes_for, command_for, select
from memdeck_core.actions.votes import wrong_vote_ids
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.new_rows import checked_text, embed_texts, new_memory
from memdeck_core.journal.operations import RowChanges, join_plans
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove, Step, Update
from memdeck_core.scopes.catalog import scope_name
from memdeck_core.search.withholding import EVENT_TEXTS, MEMORY_TEXTS, stale_dismissals
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import corrected_form
from memdeck_core.store.memories import ACTIVE, DISABLED, Memories
from memdeck_core.store.store import read_ahead
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.memory_details import DISMISSALS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text import secrets
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.injection import without_hidden
from memdeck_core.text.jsontext import compact, parse_object
from memdeck_core.text.quote_counting import count_quoting

_PART_OF_A_MASK = secrets.MASK[:3]
_CLEARED_WITH_MEMORIES = {EPISODES: "episode", FACTS: "fact", QUEUE: "queued message"}

_Rewrite = Callable[[str, str], str]
"""A rewrite takes a text and the name of the JSON field that holds it, if any."""


# Adding and rewording


def plan_remember(
    deck: Deck, text: str, scope: str, category: str = "fact", **metadata: Any
) -> Plan:
    """Plan to store a memory on the operator's word, such as one that capture missed.

    No capture event is logged, because an operator's work would bend the rate under audit.
    """
    text = checked_text(text)
    embedded = embed_texts(deck, [text])
    row = new_memory(
        deck,
        text,
        scope,
        embedded.columns[0],
        {"source": "memdeck", **metadata},
        category=category,
        citationSource="explicit-remember",
        citationStatus="pending",
        citationTimestamp=deck.now(),
    )
    options = () if category == "fact" else ("--category", category)
    plan = Plan(
        kind="remember",
        title=f"Store 1 memory in {scope_name(deck, scope)}",
        changes=[Change(row["id"], "add", text, {"scope": scope})],
        operation=RowChanges([Insert(MEMORIES, [row])]),
        notes=[*new_scope_notes(deck, scope), *embedded.notes],
        command=shell_command("remember", text, "--scope", scope, *options),
    )
    return with_agent_notes(deck, plan)


def plan_edit(deck: Deck, memory_id: str, text: str) -> Plan:
    """Plan to correct a memory's text, and to stop earlier `wrong` votes from lowering its rank."""
    memories = deck.memories()
    memory = memories.find(memory_id)
    text = checked_text(text)
    if text == memory.text:
        return Plan("edit", "Edit 1 memory", notes=["The text is the same as before."])
    _refuse_a_copied_mask(memory.text, text)

    embedded = embed_texts(deck, [text])
    steps: list[Step] = [Update(MEMORIES, {memory.id: {"text": text, **embedded.columns[0]}})]
    notes = [f"Before: {one_line(secrets.mask(memory.text), 400)}", *embedded.notes]
    dismissal_keys = stale_dismissals(deck, memory, text)
    if dismissal_keys:
        steps.append(Remove(DISMISSALS, dismissal_keys))

    together = []
    vote_ids = wrong_vote_ids(deck, memory.id)
    if vote_ids:
        # The events stay, because the memory was wrong at the time and the reports count that.
        corrected = {"memoryId": corrected_form(memory.id)}
        steps.append(Update(EVENTS, dict.fromkeys(vote_ids, corrected)))
        together.append([memory.id, *vote_ids])
        times = counted(len(vote_ids), "time")
        notes.append(f"It was marked wrong {times}. That stops lowering its rank.")
    return Plan(
        kind="edit",
        title="Edit 1 memory",
        changes=[Change(memory.id, "edit", text)],
        operation=RowChanges(steps, memories, together),
        notes=notes,
        command=shell_command("edit", memory.id, "--text", text),
    )


def plan_edits(deck: Deck, edits: Sequence[tuple[str, str]]) -> Plan:
    """Plan several corrections as one action. Each is a memory's id with its new text."""
    plans = [plan_edit(deck, memory_id, text) for memory_id, text in edits]
    return join_plans(plans, "edit", f"Edit {counted(len(plans), 'memory')}")


def plan_redact(deck: Deck, ids: Collection[str], values: Collection[str] = ()) -> Plan:
    """Plan to cut the secrets out of every text value of these memories and events.

    Each of `values` is cut out too, even where no rule would recognise it.
    """

    def redact(text: str, field_name: str) -> str:
        text = secrets.redact(text, field_name)
        for value in sorted(values, key=len, reverse=True):
            text = text.replace(value, secrets.REDACTED)
        return text

    note = (
        "Rotate the credential: it may have been sent to a model. The journal and old table "
        f"versions keep it for undo until you erase it, and {deck.agent.title}'s conversations "
        "are not touched."
    )
    return _plan_rewrite(deck, "redact", ids, redact, note)


def plan_clean(deck: Deck, ids: Collection[str]) -> Plan:
    """Plan to remove the hidden characters from these memories."""
    note = "The visible text stays as it is."
    return _plan_rewrite(deck, "clean", ids, lambda text, _: without_hidden(text), note)


def _refuse_a_copied_mask(old_text: str, new_text: str) -> None:
    """Refuse a text that was copied from masked output, and so would overwrite a secret."""
    if new_text.count(_PART_OF_A_MASK) <= old_text.count(_PART_OF_A_MASK):
        return
    old_secrets = [old_text[secret.start : secret.end] for secret in secrets.find(old_text)]
    if any(secret not in new_text for secret in old_secrets):
        raise RefusedError(
            f"The new text has the mask {secrets.MASK} where the memory holds a secret.",
            f"Start from `memdeck show ID --reveal`, or write {secrets.REDACTED} to drop the "
            "secret.",
        )


def _plan_rewrite(
    deck: Deck, verb: str, ids: Collection[str], rewrite: _Rewrite, note: str
) -> Plan:
    """Plan to pass every text value of these memories and events through `rewrite`."""
    memories = deck.memories()
    memory_values = _rewritten_cells(memories.table, ids, MEMORY_TEXTS, rewrite)
    event_values = _rewritten_cells(deck.events().with_text, ids, EVENT_TEXTS, rewrite)
    changes = []
    for id_, cells in memory_values.items():
        changes.append(Change(id_, verb, " ".join(cells.values())))
    for id_, cells in event_values.items():
        changes.append(Change(id_, f"{verb}-event", " ".join(cells.values())))

    reworded = [cells for cells in memory_values.values() if "text" in cells]
    embedded = embed_texts(deck, [cells["text"] for cells in reworded])
    for cells, embedding in zip(reworded, embedded.columns, strict=True):
        cells.update(embedding)

    title = f"{verb.capitalize()} {counted(len(memory_values), 'memory')}"
    steps = [Update(MEMORIES, memory_values)] if memory_values else []
    if event_values:
        title += f" and {counted(len(event_values), 'event')}"
        steps.append(Update(EVENTS, event_values))
    return Plan(verb, title, changes, RowChanges(steps, memories), notes=[note, *embedded.notes])


def _rewritten_cells(
    rows: pa.Table, ids: Collection[str], columns: tuple[str, ...], rewrite: _Rewrite
) -> dict[str, Row]:
    """Return the cells that the rewrite changes, by the id of their row."""
    cells_by_id: dict[str, Row] = {}
    for row in rows.filter(is_in(rows["id"], ids)).select(["id", *columns]).to_pylist():
        for column in columns:
            old = row[column] or ""
            is_json = secrets.is_json_column(column)
            new = secrets.rewrite_json(old, rewrite) if is_json else rewrite(old, "")
            if new != old:
                cells_by_id.setdefault(row["id"], {})[column] = new
    return cells_by_id


# Hiding and showing


def plan_disable(deck: Deck, ids: Iterable[str]) -> Plan:
    """Plan to hide memories from recall without deleting them."""
    memories = deck.memories()
    require_hiding(deck, memories)
    if not has_status_column(memories):
        raise RefusedError(
            f"This store is older than the status column, which {deck.agent.component} needs to "
            "hide a memory.",
            f"Delete it instead, which can be undone, or upgrade {deck.agent.component}.",
        )
    rows = select(memories, ids)
    rows = rows.filter(pc.equal(rows["status"], ACTIVE))
    values = {id_: {"status": DISABLED} for id_ in rows["id"].to_pylist()}
    return Plan(
        kind="disable",
        title=f"Disable {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "disable"),
        operation=RowChanges([Update(MEMORIES, values)], memories) if values else None,
        notes=["A disabled memory stays in the store, and is never recalled."],
        command=command_for("disable", rows),
    )


def plan_enable(deck: Deck, ids: Iterable[str]) -> Plan:
    """Plan to bring back disabled and merged memories, and those that a null cell hides."""
    memories = deck.memories()
    rows = select(memories, ids)
    rows = rows.filter(pc.invert(rows["visible"]))
    values = {
        row["id"]: {"status": ACTIVE, "metadataJson": _without_merge_marks(row["metadataJson"])}
        for row in rows.select(["id", "metadataJson"]).to_pylist()
    }
    plan = Plan(
        kind="enable",
        title=f"Enable {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "enable"),
        operation=RowChanges([Update(MEMORIES, values)], memories) if values else None,
        command=command_for("enable", rows),
    )
    return with_agent_notes(deck, plan)


def has_status_column(memories: Memories) -> bool:
    """Return whether the store has the column that says which memories are hidden."""
    return "status" in memories.snapshot.schema.names


def can_hide(deck: Deck, memories: Memories) -> bool:
    """Return whether the agent stops recalling a memory that memdeck marks as hidden."""
    return has_status_column(memories) or not deck.store.has_external_memories


def require_hiding(deck: Deck, memories: Memories) -> None:
    """Raise if the agent would go on recalling a memory that memdeck marks as hidden."""
    if not can_hide(deck, memories):
        raise RefusedError(
            deck.agent.not_available("Hiding a memory"), "Delete it instead, which can be undone."
        )


def _without_merge_marks(metadata_json: str) -> str:
    metadata = parse_object(metadata_json)
    if metadata is None:  # The mark hides a memory even in JSON that does not parse.
        return metadata_json.replace('"status":"merged"', '"status":"active"')
    marks = ("status", "mergedInto")
    return compact({key: value for key, value in metadata.items() if key not in marks})


# Deleting


def plan_delete(deck: Deck, ids: Iterable[str]) -> Plan:
    """Plan to delete memories. The journal keeps them for undo."""
    read_ahead(deck.store, EVENTS, ["text"])
    memories = deck.memories()
    rows = select(memories, ids)
    event_count = _count_events_quoting(deck, rows)
    return Plan(
        kind="delete",
        title=f"Delete {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "delete"),
        operation=RowChanges([Remove(MEMORIES, rows["id"].to_pylist())], memories),
        notes=[_leftovers_note(event_count, "erase")],
        command=command_for("delete", rows),
        data={"events_with_text": event_count},
    )


def plan_clear(deck: Deck, scope: str) -> Plan:
    """Plan to delete every memory, episode, fact and queued message of a scope.

    Events and ratings stay, so an episode that undo brings back is as strong as it was.
    """
    read_ahead(deck.store, EVENTS, ["scope", "timestamp", "text"])
    memories = deck.memories()
    rows = memories.within([scope], hidden=True)
    name = scope_name(deck, scope)
    title = f"Clear {name}: delete {counted(rows.num_rows, 'memory')}"
    changes = changes_for(rows, "delete")
    steps = [Remove(MEMORIES, rows["id"].to_pylist())]
    for spec, noun in _CLEARED_WITH_MEMORIES.items():
        other_rows = deck.store.snapshot(spec).select("scope", [scope], ["id", "text"])
        if other_rows.num_rows:
            title += f", {counted(other_rows.num_rows, noun)}"
            changes = [*changes, *changes_for(other_rows, "delete", {"table": spec.name})]
            steps.append(Remove(spec, other_rows["id"].to_pylist()))
    if not changes:
        return Plan("clear", f"Clear {name}", notes=["The scope has no memories."])
    event_count = _count_events_quoting(deck, rows)
    return Plan(
        kind="clear",
        title=title,
        changes=changes,
        operation=RowChanges(steps, memories),
        notes=[_leftovers_note(event_count, "decommission")],
        command=shell_command("clear", scope),
        data={"events_with_text": event_count},
        typed_name=name,
    )


def _count_events_quoting(deck: Deck, rows: pa.Table) -> int:
    event_texts = deck.store.snapshot(EVENTS).read(["text"])["text"]
    return count_quoting(event_texts, rows["text"])


def _leftovers_note(event_count: int, erasing_command: str) -> str:
    """Say where a deleted text stays, and which command would leave no copy of it."""
    verb = "holds" if event_count == 1 else "hold"
    return (
        f"{counted(event_count, 'event')} still {verb} the text, and the journal keeps it for "
        f"undo. `memdeck {erasing_command}` removes every copy."
    )

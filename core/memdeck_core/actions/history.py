"""Describing what has happened to a memory, what an action touched, and what is left unfinished.

Nothing here writes. Every command asks for `store_warnings`, so this module imports no planner.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal import row_versions
from memdeck_core.journal.effects import OPS_WITH_VERSIONS, Effect, Op
from memdeck_core.journal.file_edits import FileEdit
from memdeck_core.journal.log import Action, actions_on, unfinished
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK, typed_forms
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object

_TABLES_WITH_TEXT = (MEMORIES, EPISODES, FACTS, QUEUE)
_AFFECTED_ROWS = pa.schema(dict.fromkeys(("id", "table", "change", "text"), pa.string()))
_VERBS = {Op.REMOVE: "deleted", Op.INSERT: "added", Op.ERASE: "erased", Op.REDACT: "redacted"}


@dataclass(frozen=True)
class MemoryHistoryEntry:
    """One thing that happened to a memory: either an event or one of memdeck's actions."""

    timestamp: int
    kind: str
    detail: str
    """This can be stored text, such as the reason that was given with feedback."""
    action: str | None = None
    event_id: str | None = None


def memory_history(deck: Deck, memory_id: str) -> list[MemoryHistoryEntry]:
    """Return a memory's capture, the feedback on it and memdeck's changes to it, oldest first."""
    events = deck.events().with_text
    events = events.filter(is_in(events["memoryId"], typed_forms([memory_id])))
    events = events.filter(pc.is_finite(events["timestamp"]))
    entries = []
    for event in events.to_pylist():
        timestamp = int(event["timestamp"])
        kind = _event_kind(event)
        entries.append(MemoryHistoryEntry(timestamp, kind, event["reason"], event_id=event["id"]))
    for action in reversed(actions_on(deck, memory_id)):
        detail = f"{action.summary}, by {action.actor} ({action.status})"
        entries.append(MemoryHistoryEntry(action.timestamp, action.kind, detail, action.id))
    return sorted(entries, key=lambda entry: entry.timestamp)


def affected_rows(deck: Deck, action: Action) -> pa.Table:
    """Return a row for each key of each of an action's steps, with the text from before it."""
    parts = [_AFFECTED_ROWS.empty_table()]
    for step_number, effect in enumerate(action.effects):
        texts = _journalled_texts(deck, action, step_number)
        columns = {
            "id": list(effect.keys),
            "table": [effect.table] * len(effect.keys),
            "change": [_verb(effect)] * len(effect.keys),
            "text": [texts.get(key) for key in effect.keys],
        }
        parts.append(pa.table(columns, _AFFECTED_ROWS))
    edits = [_edit_row(edit) for edit in action.file_edits if not edit.is_scaffold]
    parts.append(pa.Table.from_pylist(edits, _AFFECTED_ROWS))
    return pa.concat_tables(parts)


def store_warnings(deck: Deck) -> list[str]:
    """Return what every front end should warn of, each with its cause and its remedy."""
    warnings = []
    try:
        for warning in _warnings_from_tables(deck):
            warnings.append(warning)
    except StoreError as error:
        warnings.append(str(error))
    return [*warnings, *map(str, deck.store.damage())]


def _edit_row(edit: FileEdit) -> Row:
    """Describe an edit to a file outside the store in the columns of a changed row."""
    text = edit.path
    if edit.key:
        values = f"{edit.before or 'unset'} → {edit.after or 'unset'}"
        text = f"{'.'.join(edit.key)}: {values}, in {edit.path}"
    verb = "removed" if edit.after is None else "set" if edit.key else "written"
    return {"id": "", "table": "file", "change": verb, "text": text}


def _event_kind(event: Row) -> str:
    if event["type"] != FEEDBACK:
        return str(event["outcome"] or event["type"])
    metadata = parse_object(event["metadataJson"]) or {}
    if metadata.get("source") == "explicit-forget":
        return "forgotten"
    if event["feedbackType"] == "useful" and event["helpful"] != 1:
        return "not useful"
    return str(event["feedbackType"])


def _journalled_texts(deck: Deck, action: Action, step_number: int) -> dict[str, str | None]:
    """Return the text of each row of a step, as far as the journal still knows it."""
    effect = action.effects[step_number]
    if effect.op not in OPS_WITH_VERSIONS or effect.spec not in _TABLES_WITH_TEXT:
        return {}
    snapshot = deck.store.snapshot(row_versions_of(effect.spec))
    rows = snapshot.select(ACTION, [action.id], ["id", "text", ACTION, STEP, SIDE])
    versions = row_versions.split(rows, step_number)
    texts: dict[str, str | None] = {}
    for side in (versions.after, versions.before):
        texts.update(zip(side["id"].to_pylist(), side["text"].to_pylist(), strict=True))
    return texts


def _verb(effect: Effect) -> str:
    if effect.op is not Op.UPDATE:
        return _VERBS.get(effect.op, effect.op.value)
    for column in ("text", "status", "scope", VECTOR):
        if column in effect.columns:
            return f"new {column}"
    return "updated"


def _warnings_from_tables(deck: Deck) -> Iterator[str]:
    component = deck.agent.component
    if (
        Capability.EVENTS in deck.agent.capabilities
        and deck.store.snapshot(MEMORIES).exists
        and not deck.store.snapshot(EVENTS).exists
    ):
        yield (
            f"This store has no events table (the oldest versions of {component} keep none), so "
            "there are no metrics and nothing to audit. Its memories are all here."
        )
    for action in unfinished(deck):
        yield (
            f"Action {action.id} ({action.kind}) has not finished. Unless another memdeck is "
            "still at it, `memdeck reconcile` finishes it."
        )
    overwritten_count = len(deck.agent.overwritten(deck.memories()))
    if overwritten_count:
        subject = component[:1].upper() + component[1:]
        yield (
            f"{subject} has written back {counted(overwritten_count, 'memory')} from before "
            "memdeck's changes. `memdeck reconcile` applies them again."
        )

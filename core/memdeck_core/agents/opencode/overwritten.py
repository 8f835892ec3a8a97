"""Finding confirmed changes that a running plugin has undone by writing back a stale copy.

The plugin keeps its own copy of the rows, and updates a row by deleting it and appending that
copy. So a memory that memdeck changed or deleted can return as it was before.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import lance

from memdeck_core.adapter.agent import Overwritten
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.journal import log, row_versions
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import Action
from memdeck_core.journal.plan import Reversal
from memdeck_core.journal.row_versions import RowVersions
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.location import LANCE_ERRORS
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import LanceSnapshot
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.jsontext import compact, parse_object

_WATCHED_COLUMNS = ("text", "scope", "status", "metadataJson")
_BOOKKEEPING_COLUMNS = ("lastRecalled", "status", "citationStatus")
_MERGE_KEYS = ("status", "mergedInto")


@dataclass
class _Intent:
    """What the journal says one memory should hold."""

    values: Row = field(default_factory=dict)
    """The last confirmed value of each column that was changed."""
    old_values: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    """The values that those changes replaced."""
    written_row: Row = field(default_factory=dict)
    """The row as memdeck last wrote it, just after `version`."""
    version: int = 0
    text_edit: tuple[str, int] = ("", 0)
    """The action and the step that set its text."""


def find_overwritten(deck: Deck, memories: Memories) -> Overwritten:
    """Return the removed memories that are back, and the changed ones that have old values."""
    tombstones = log.tombstones(deck)
    intents = _read_intents(deck)
    if not (tombstones or intents):
        return Overwritten()
    rows = memories.snapshot.read(["id", *_WATCHED_COLUMNS])
    returned_ids = rows["id"].filter(is_in(rows["id"], tombstones)).to_pylist()
    reverted: dict[str, Row] = {}
    for row in rows.filter(is_in(rows["id"], intents.keys() - tombstones.keys())).to_pylist():
        values = _values_to_restore(deck, memories, row, intents[row["id"]])
        if values:
            reverted.setdefault(row["id"], {}).update(values)
    return Overwritten({id_: tombstones[id_] for id_ in returned_ids}, reverted)


# What the journal asks for


def _read_intents(deck: Deck) -> dict[str, _Intent]:
    """Replay the journal, and return what each changed memory should hold now."""
    intents: dict[str, _Intent] = {}
    for action, step, effect in log.effects_on(deck, MEMORIES):
        if effect.op is Op.UPDATE:
            _record_update(intents, action, step, effect, _step_rows(deck, action, step))
        elif effect.op is Op.INSERT and not intents.keys().isdisjoint(effect.keys):
            _record_insert(intents, effect, _step_rows(deck, action, step))
    return intents


def _step_rows(deck: Deck, action: Action, step: int) -> RowVersions:
    """Return the rows before and after a step, with only the columns that an intent follows."""
    followed = dict.fromkeys((*_WATCHED_COLUMNS, *_BOOKKEEPING_COLUMNS))
    snapshot = deck.store.snapshot(row_versions_of(MEMORIES))
    rows = snapshot.read(["id", *followed, ACTION, STEP, SIDE])
    return row_versions.split(rows.filter(is_in(rows[ACTION], [action.id])), step)


def _record_update(
    intents: dict[str, _Intent], action: Action, step: int, effect: Effect, rows: RowVersions
) -> None:
    """Record the values that an update set, unless it was housekeeping or has been undone."""
    for old, new in zip(rows.before.to_pylist(), rows.after.to_pylist(), strict=True):
        intent = intents.setdefault(new["id"], _Intent())
        intent.written_row = new
        intent.version = effect.version
        if action.undone or action.reversal is Reversal.HOUSEKEEPING:
            continue
        for column in _WATCHED_COLUMNS:
            if old[column] == new[column]:
                continue
            intent.values[column] = new[column]
            intent.old_values[column].add(old[column])
            if column == "text":
                intent.text_edit = (action.id, step)


def _record_insert(intents: dict[str, _Intent], effect: Effect, rows: RowVersions) -> None:
    """Drop earlier changes that a memory lacked when it was added again, as by an import.

    The operator confirmed the row as it was added, so its older values are no stale copy.
    """
    added = {row["id"]: row for row in rows.after.to_pylist()}
    for memory_id in intents.keys() & set(effect.keys):
        row = added.get(memory_id)
        if row is None:
            del intents[memory_id]  # An erasure has removed the row from the journal.
            continue
        intent = intents[memory_id]
        intent.values = {name: value for name, value in intent.values.items() if row[name] == value}
        intent.written_row = row
        intent.version = effect.version


# What the plugin has undone


def _values_to_restore(deck: Deck, memories: Memories, row: Row, intent: _Intent) -> Row:
    """Return the confirmed values of the columns that have gone back to an earlier value.

    Any other value is somebody's new decision, and stays.
    """
    reverted = {
        column
        for column, value in intent.values.items()
        if row[column] != value and row[column] in intent.old_values[column]
    }
    values = _edited_text(deck, memories, row["id"], intent) if "text" in reverted else {}
    # The plugin cannot bring a hidden row back on purpose, nor rewrite one that it cannot see.
    if row["status"] == ACTIVE:
        if "status" in reverted:
            values["status"] = intent.values["status"]
        marks = _merge_marks(intent.values.get("metadataJson"))
        if marks and not _merge_marks(row["metadataJson"]):
            metadata = parse_object(row["metadataJson"]) or {}
            values["metadataJson"] = compact({**metadata, **marks})
    for column in ("metadataJson", "scope"):
        if column not in reverted or column in values:
            continue
        if values or _came_from_stale_copy(memories, row["id"], column, intent):
            values[column] = intent.values[column]
    return values


def _edited_text(deck: Deck, memories: Memories, memory_id: str, intent: _Intent) -> Row:
    """Return the text that an edit set, with its embedding if that still fits the table."""
    action, step = intent.text_edit
    rows = row_versions.load(deck, action, MEMORIES, step).after.to_pylist()
    edited = next(row for row in rows if row["id"] == memory_id)
    if len(edited[VECTOR] or ()) != memories.snapshot.vector_width:
        return {"text": edited["text"]}
    return {column: edited[column] for column in ("text", *EMBEDDING_COLUMNS)}


def _merge_marks(metadata_json: str | None) -> Row:
    """Return the keys of the metadata that mark a memory as merged, if it is."""
    metadata = parse_object(metadata_json) or {}
    if metadata.get("status") != "merged":
        return {}
    return {key: metadata[key] for key in _MERGE_KEYS if key in metadata}


def _came_from_stale_copy(memories: Memories, memory_id: str, column: str, intent: _Intent) -> bool:
    """Return whether a column went back as a side effect, rather than by a promote or a demote.

    On purpose, the plugin changes that column alone. A stale copy comes back with whatever the
    plugin really meant to write: a new recall stamp, a soft delete or a citation. If the old
    versions that would tell are gone, the change counts as intended.
    """
    if column == "scope" and GLOBAL not in {intent.values[column], *intent.old_values[column]}:
        return True
    snapshot = memories.snapshot
    if not isinstance(snapshot, LanceSnapshot):
        return True
    if intent.version >= snapshot.version:  # The table was restored, and numbers its versions anew.
        return False
    previous = intent.written_row
    try:
        for copy in _appended_copies(snapshot, intent.version, memory_id):
            if copy[column] != intent.values[column]:
                return any(copy[name] != previous[name] for name in _BOOKKEEPING_COLUMNS)
            previous = copy
    except LANCE_ERRORS:
        return False
    return True


def _appended_copies(snapshot: LanceSnapshot, since_version: int, memory_id: str) -> Iterator[Row]:
    """Yield each copy of a memory that was appended after that version, up to the snapshot."""
    for version in range(since_version + 1, snapshot.version + 1):
        dataset = snapshot.dataset.checkout_version(version)
        transaction = dataset.read_transaction(version)
        if not (transaction and isinstance(transaction.operation, lance.LanceOperation.Append)):
            continue
        added_count = len(list(transaction.operation.fragments))
        for fragment in dataset.get_fragments()[-added_count:]:
            if memory_id in fragment.to_table(columns=["id"])["id"].to_pylist():
                rows = conform(fragment.to_table(), MEMORIES.schema, MEMORIES.defaults)
                yield from (row for row in rows.to_pylist() if row["id"] == memory_id)

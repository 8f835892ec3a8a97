"""Finding confirmed changes that a running plugin has undone by writing back a stale copy."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from memdeck_core.adapter.agent import Overwritten
from memdeck_core.agents.opencode.rewrites import HistoryGoneError, copies_since
from memdeck_core.deck import Deck
from memdeck_core.journal import log, row_versions
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import Action
from memdeck_core.journal.plan import Reversal
from memdeck_core.journal.row_versions import RowVersions
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.journal import ACTION, SIDE, STEP, row_versions_of
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.jsontext import compact, parse_object

_WATCHED = ("text", "scope", "status", "metadataJson")
_BOOKKEEPING = ("lastRecalled", "status", "citationStatus")
_MERGE_MARKS = ("status", "mergedInto")


@dataclass
class _Intent:
    """What the journal says one memory should hold."""

    wanted: Row = field(default_factory=dict)
    earlier: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    written: Row = field(default_factory=dict)
    """The row as memdeck last wrote it, just after `version`."""
    version: int = 0
    edit: tuple[str, int] = ("", 0)
    """The action and step that set its text."""


def find_overwritten(deck: Deck, memories: Memories) -> Overwritten:
    gone, intents = log.tombstones(deck), _intents(deck)
    if not (gone or intents):
        return Overwritten({}, {})
    rows = memories.snapshot.read(["id", *_WATCHED])
    returned = {id_: gone[id_] for id_ in rows["id"].filter(is_in(rows["id"], gone)).to_pylist()}
    reverted: dict[str, Row] = {}
    for row in rows.filter(is_in(rows["id"], intents.keys() - gone.keys())).to_pylist():
        if values := _to_set_again(deck, memories, row, intents[row["id"]]):
            reverted.setdefault(row["id"], {}).update(values)
    return Overwritten(returned, reverted)


def _intents(deck: Deck) -> dict[str, _Intent]:
    """Replay the journal, and return what each changed memory should hold now."""
    intents: dict[str, _Intent] = {}
    for action, step, effect in log.effects_on(deck, MEMORIES):
        if effect.op is Op.UPDATE:
            _note_update(intents, action, step, effect, _images(deck, action, step))
        elif effect.op is Op.INSERT and not intents.keys().isdisjoint(effect.keys):
            _note_return(intents, effect, _images(deck, action, step))
    return intents


def _images(deck: Deck, action: Action, step: int) -> RowVersions:
    """Return one step's images, with only the columns that an intent follows."""
    columns = ["id", *dict.fromkeys((*_WATCHED, *_BOOKKEEPING)), ACTION, STEP, SIDE]
    kept = deck.store.snapshot(row_versions_of(MEMORIES)).read(columns)
    return row_versions.split(kept.filter(is_in(kept[ACTION], [action.id])), step)


def _note_update(
    intents: dict[str, _Intent], action: Action, step: int, effect: Effect, pictures: RowVersions
) -> None:
    """Record the values that an update set, unless it was housekeeping or has been undone."""
    for old, new in zip(pictures.before.to_pylist(), pictures.after.to_pylist(), strict=True):
        intent = intents.setdefault(new["id"], _Intent())
        intent.written = new
        intent.version = effect.version
        if action.undone or action.reversal is Reversal.HOUSEKEEPING:
            continue
        for name in _WATCHED:
            if old[name] == new[name]:
                continue
            intent.wanted[name] = new[name]
            intent.earlier[name].add(old[name])
            if name == "text":
                intent.edit = (action.id, step)


def _note_return(intents: dict[str, _Intent], effect: Effect, pictures: RowVersions) -> None:
    """Drop earlier changes that a memory lacked when it was added again, as by an import.

    The operator confirmed the row as it was added, so its older values are no stale copy.
    """
    added = {row["id"]: row for row in pictures.after.to_pylist()}
    for id_ in intents.keys() & set(effect.keys):
        intent = intents[id_]
        row = added.get(id_)
        if row is None:
            del intents[id_]  # An erasure has removed the image.
            continue
        intent.wanted = {name: value for name, value in intent.wanted.items() if row[name] == value}
        intent.written = row
        intent.version = effect.version


def _to_set_again(deck: Deck, memories: Memories, row: Row, intent: _Intent) -> Row:
    """Only a value that has gone back to an earlier one: any other is somebody's new decision."""
    back = {n for n, v in intent.wanted.items() if row[n] != v and row[n] in intent.earlier[n]}
    values = {}
    if "text" in back:
        edited = row_versions.load(deck, intent.edit[0], MEMORIES, intent.edit[1]).after
        source = next(r for r in edited.to_pylist() if r["id"] == row["id"])
        fits = len(source[VECTOR] or ()) == memories.snapshot.vector_width
        values.update(
            {name: source[name] for name in ("text", *(EMBEDDING_COLUMNS if fits else ()))}
        )
    # The plugin cannot bring a hidden row back on purpose, nor rewrite one that it cannot see.
    if "status" in back and row["status"] == ACTIVE:
        values["status"] = intent.wanted["status"]
    marks = _merge_marks(intent.wanted.get("metadataJson"))
    if marks and row["status"] == ACTIVE and not _merge_marks(row["metadataJson"]):
        values["metadataJson"] = compact({**(parse_object(row["metadataJson"]) or {}), **marks})
    for name in back & {"scope", "metadataJson"} - values.keys():
        if values or _was_stale(memories, row["id"], name, intent):
            values[name] = intent.wanted[name]
    return values


def _merge_marks(metadata_json: str | None) -> Row:
    metadata = parse_object(metadata_json) or {}
    marks = {name: metadata[name] for name in _MERGE_MARKS if name in metadata}
    return marks if marks.get("status") == "merged" else {}


def _was_stale(memories: Memories, memory_id: str, column: str, intent: _Intent) -> bool:
    """Whether a column went back as a side effect, rather than by a promote or a demote.

    On purpose, the plugin changes that column alone. A stale copy comes back with whatever the
    plugin really meant to write: a new recall stamp, a soft delete or a citation.
    """
    if column == "scope" and "global" not in {intent.wanted[column], *intent.earlier[column]}:
        return True
    previous = intent.written
    try:
        for copy in copies_since(memories.snapshot, intent.version, memory_id):
            if copy[column] != intent.wanted[column]:
                return any(copy[name] != previous[name] for name in _BOOKKEEPING)
            previous = copy
    except HistoryGoneError:
        return False
    return True

"""The record of which rows were erased or cut, which `restore` and `import` go by.

The record is worked out from the journal and kept twice: in a table, so that a backup shows which
erasures came before it, and in the data folder, so that it outlives the store. It holds ids, and
nothing from which a guess at an erased text could be confirmed.

memdeck 0.1.0 gave imported memories an id that is a hash of their text. The record may not keep
such an id, and names the memory by a stand-in.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import Action, history
from memdeck_core.journal.plan import Reversal
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.swap import replaced_stores
from memdeck_core.store.output import atomic_write
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import BACKFILL_BLOCKLIST
from memdeck_core.store.tables.journal import ERASURES, row_versions_of
from memdeck_core.store.tables.registry import DECLARED_TABLES
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text import quotes, secrets

DECOMMISSION = "decommission"
ERASURE_KINDS = ("erase", DECOMMISSION)
"""These are the kinds of action that erase text."""
STAND_IN_PREFIX = "imported-"

HASHED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
"""This matches a UUID of version 5, which is a hash of a name."""

_CUT_MARK = re.compile(f"{re.escape(quotes.REDACTED)}|{re.escape(secrets.REDACTED)}")
_EVENT_TABLES = (EVENTS.name, row_versions_of(EVENTS).name)


@dataclass(frozen=True)
class ErasureEntry:
    """What one erasure did to one table."""

    id: str
    """The erasure's name, which stays the same in every copy of the store."""
    kind: str
    table: str
    erased: list[str]
    """The keys of the rows that went whole."""
    cut: list[str]
    """The keys of the rows that lost some words, or an earlier wording."""
    outlines: list[str]
    """For each of `cut`, the `outline` of what was left."""


class RecordCopy(BaseModel):
    """One store's record, as the data folder keeps it."""

    store: str
    users: dict[str, list[ErasureEntry]] = {}


def update_record(deck: Deck, inherited: Iterable[ErasureEntry] = ()) -> None:
    """Add the journal's erasures to both copies of the record. The caller holds the lease."""
    stored = _stored_entries(deck)
    own = [*stored, *inherited, *_unrecorded_entries(deck, stored)]
    entries = without_repeats([*own, *_entries_of_replaced_stores(deck, own)])
    new_rows = [dataclasses.asdict(entry) for entry in entries if entry not in stored]
    if new_rows:
        deck.store.table(ERASURES).append(new_rows)
    if entries:
        # A data folder that cannot be written must not keep an erasure from finishing.
        with suppress(OSError, MemdeckError):
            _write_copy(deck, entries)


def entries_in_store(deck: Deck) -> list[ErasureEntry]:
    """Return the record that the store itself holds for this user."""
    stored = _stored_entries(deck)
    return [*stored, *_unrecorded_entries(deck, stored)]


def read_copies(deck: Deck) -> tuple[list[RecordCopy], list[Path]]:
    """Return the record of every store in the data folder, and the files that are unreadable."""
    copies = []
    unreadable = []
    for path in sorted(_copy_path(deck).parent.glob("*.json")):
        try:
            copies.append(RecordCopy.model_validate_json(path.read_bytes()))
        except (OSError, ValidationError):
            unreadable.append(path)
    return copies, unreadable


def without_repeats(entries: Iterable[ErasureEntry]) -> list[ErasureEntry]:
    """Return the first entry for each erasure and table."""
    first_entries: dict[tuple[str, str], ErasureEntry] = {}
    for entry in entries:
        first_entries.setdefault((entry.id, entry.table), entry)
    return list(first_entries.values())


def erasure_id(timestamp: int, action_id: str, effects: Iterable[Effect]) -> str:
    """Name an erasure by its time, its number, and the random key of its row in the blocklist.

    The first two can recur, as a restore turns the numbers back and `--now` stops the clock.
    """
    return "-".join([str(timestamp), action_id, *blocklist_keys(effects)[:1]])


def blocklist_keys(effects: Iterable[Effect]) -> list[str]:
    """Return the keys of the rows that an erasure added to the backfill blocklist."""
    keys: list[str] = []
    for effect in effects:
        if effect.table == BACKFILL_BLOCKLIST.name:
            keys.extend(effect.keys)
    return keys


def outline(spec: TableSpec, row: Row) -> str:
    """Describe a row by the length of each text and the offsets of the marks that cuts left.

    When the store is lost, this tells a copy made after a cut from one made before it. A row with
    no mark has no outline, since lengths alone would not tell them apart.
    """
    parts = []
    for column in spec.text:
        text = str(row.get(column) or "")
        offsets = [str(mark.start()) for mark in _CUT_MARK.finditer(text)]
        if offsets:
            parts.append(f"{column}:{len(text)}:{','.join(offsets)}")
    return " ".join(parts)


def is_hashed_id(id_: str) -> bool:
    """Return whether an id is a hash, as are those that memdeck 0.1.0 gave to imported rows."""
    return HASHED_ID.fullmatch(id_) is not None


def stand_in(row: Row) -> str:
    """Name a memory by its time and its length, in place of an id that is a hash of its text."""
    return f"{STAND_IN_PREFIX}{row.get('timestamp') or 0:.0f}-{len(row['text'] or '')}"


def stand_ins(deck: Deck, ids: Collection[str]) -> list[str]:
    """Return a stand-in for each wording of those of the memories that have a hashed id."""
    hashed_ids = [id_ for id_ in ids if is_hashed_id(id_)]
    names: set[str] = set()
    for spec in (MEMORIES, row_versions_of(MEMORIES)):
        rows = deck.store.snapshot(spec).select("id", hashed_ids, ["id", "text", "timestamp"])
        names.update(stand_in(row) for row in rows.to_pylist())
    return sorted(names)


def with_ids_replaced(rows: pa.Table, new_ids: Mapping[str, str]) -> pa.Table:
    """Put the new ids in place of hashed ones, wherever they stand in a column of text."""

    def replace_in(cell: str | None) -> str | None:
        return cell and HASHED_ID.sub(lambda match: new_ids.get(match[0], match[0]), cell)

    if not new_ids:
        return rows
    for index, field in enumerate(rows.schema):
        if pa.types.is_string(field.type):
            cells = [replace_in(cell) for cell in rows[field.name].to_pylist()]
            rows = rows.set_column(index, field, pa.array(cells, field.type))
    return rows


def _stored_entries(deck: Deck) -> list[ErasureEntry]:
    return [ErasureEntry(**row) for row in deck.store.snapshot(ERASURES).read().to_pylist()]


def _unrecorded_entries(deck: Deck, stored: list[ErasureEntry]) -> list[ErasureEntry]:
    """Return the entries of the journal's erasures that are not among those stored."""
    recorded_ids = {entry.id for entry in stored}
    entries = []
    for action in history(deck):
        if action.kind not in ERASURE_KINDS or action.reversal is not Reversal.FINAL:
            continue
        name = erasure_id(action.timestamp, action.id, action.effects)
        if name not in recorded_ids:
            entries += _entries_of_action(deck, action, name)
    return entries


def _entries_of_action(deck: Deck, action: Action, name: str) -> list[ErasureEntry]:
    erased_by_table: dict[str, set[str]] = defaultdict(set)
    touched_by_table: dict[str, set[str]] = defaultdict(set)
    for effect in action.effects:
        keys = _keys_to_record(effect)
        touched_by_table[effect.table] |= keys
        if effect.op is Op.ERASE:
            erased_by_table[effect.table] |= keys
    entries = []
    for spec in DECLARED_TABLES:
        erased = erased_by_table[spec.name]
        # A row whose earlier wording left the journal has that wording in an older file.
        touched = touched_by_table[spec.name] | touched_by_table[row_versions_of(spec).name]
        cut = sorted(touched - erased)
        if erased or cut:
            outlines = _outlines(deck, spec, cut)
            entries.append(
                ErasureEntry(name, action.kind, spec.name, sorted(erased), cut, outlines)
            )
    return entries


def _keys_to_record(effect: Effect) -> set[str]:
    """Return the keys of the rows that lost text by this effect, less any hash of a text."""
    if effect.op is Op.INSERT:
        return set()
    if effect.op is Op.RENAME and effect.table != MEMORIES.name:
        return set()  # These rows only had a key that was made from a memory's id or text.
    if effect.table in _EVENT_TABLES:
        return set(effect.keys)  # By now, no event's id is made from an erased text.
    return {key for key in effect.keys if not HASHED_ID.search(key)}


def _outlines(deck: Deck, spec: TableSpec, keys: list[str]) -> list[str]:
    rows = deck.store.snapshot(spec).select(spec.key, keys).to_pylist()
    outline_by_key = {row[spec.key]: outline(spec, row) for row in rows}
    return [outline_by_key.get(key, "") for key in keys]


def _entries_of_replaced_stores(deck: Deck, own: list[ErasureEntry]) -> list[ErasureEntry]:
    """Return the entries of the folders that restores kept, which hold rows that the store lacks.

    There a decommission is journalled as an erasure, which must not keep its archive out.
    """
    archived: dict[str, set[str]] = defaultdict(set)
    for entry in own:
        if entry.kind == DECOMMISSION:
            archived[entry.table].update(entry.erased)
    entries = []
    for folder in replaced_stores(deck.store.location):
        store = Store(str(folder), read_only=True, user=deck.store.user)
        with suppress(MemdeckError):  # A damaged folder must not keep an erasure from finishing.
            for entry in entries_in_store(Deck(deck.settings, store=store)):
                erased = [key for key in entry.erased if key not in archived[entry.table]]
                entries.append(dataclasses.replace(entry, erased=erased))
    return entries


def _copy_path(deck: Deck) -> Path:
    return deck.settings.places.own_data / "erased" / f"{deck.settings.cache_dir.name}.json"


def _write_copy(deck: Deck, entries: list[ErasureEntry]) -> None:
    path = _copy_path(deck)
    record = RecordCopy(store=Location(deck.settings.store).uri)
    with suppress(FileNotFoundError, ValidationError):
        record = RecordCopy.model_validate_json(path.read_bytes())
    user = deck.store.user
    record.users[user] = without_repeats([*record.users.get(user, []), *entries])
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(record.model_dump_json().encode())

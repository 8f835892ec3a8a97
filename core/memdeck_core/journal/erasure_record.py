"""The record of which rows were erased or cut, which `restore` and `import` go by.

It is worked out from the journal and kept twice: in a table, so that a backup shows which erasures
came before it, and in the data folder, so that it outlives the store. It holds ids, and nothing
from which a guess at an erased text could be confirmed.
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
from memdeck_core.journal import reading
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import Action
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
KINDS = ("erase", DECOMMISSION)
"""The kinds of action that erase text."""
STAND_IN_PREFIX = "imported-"

_HASHED_ID = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-5[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}")
_MARK = re.compile(f"{re.escape(quotes.REDACTED)}|{re.escape(secrets.REDACTED)}")


@dataclass(frozen=True)
class Entry:
    """What one erasure did to one table."""

    id: str
    """It names the erasure, and stays the same in every copy of the store."""
    kind: str
    table: str
    erased: list[str]
    """The keys of the rows that went whole."""
    cut: list[str]
    """The keys of the rows that lost some words, or an earlier wording."""
    outlines: list[str]
    """For each of `cut`, the outline of what was left. See `outline`."""


class Copy(BaseModel):
    """One store's record, as the data folder keeps it."""

    store: str
    users: dict[str, list[Entry]] = {}


def keep_record(deck: Deck, inherited: Iterable[Entry] = ()) -> None:
    """Add the journal's erasures to both copies of the record. The caller holds the lease."""
    stored = _stored_entries(deck)
    own = [*stored, *inherited, *_journalled_entries(deck, stored)]
    entries = without_repeats([*own, *_entries_of_replaced(deck, own)])
    new = [dataclasses.asdict(entry) for entry in entries if entry not in stored]
    if new:
        deck.store.table(ERASURES).append(new)
    if entries:
        # A data folder that cannot be written must not keep an erasure from finishing.
        with suppress(OSError, MemdeckError):
            _write_copy(deck, entries)


def entries_in_store(deck: Deck) -> list[Entry]:
    """Return the record that the store itself holds for this user."""
    stored = _stored_entries(deck)
    return [*stored, *_journalled_entries(deck, stored)]


def read_copies(deck: Deck) -> tuple[list[Copy], list[Path]]:
    """Return the record of every store in the data folder, and the files that are unreadable."""
    copies = []
    unreadable = []
    for path in sorted(_copy_path(deck).parent.glob("*.json")):
        try:
            copies.append(Copy.model_validate_json(path.read_bytes()))
        except (OSError, ValidationError):
            unreadable.append(path)
    return copies, unreadable


def without_repeats(entries: Iterable[Entry]) -> list[Entry]:
    """Keep the first entry for each erasure and table."""
    first: dict[tuple[str, str], Entry] = {}
    for entry in entries:
        first.setdefault((entry.id, entry.table), entry)
    return list(first.values())


def erasure_id(timestamp: int, action: str, effects: Iterable[Effect]) -> str:
    """Name an erasure by its time, its number, and the random key of its row of barred messages.

    The first two can recur, as a restore turns the numbers back and `--now` stops the clock.
    """
    keys = [
        key for effect in effects if effect.table == BACKFILL_BLOCKLIST.name for key in effect.keys
    ]
    return "-".join([str(timestamp), action, *keys[:1]])


def outline(spec: TableSpec, row: Row) -> str:
    """Describe a row by the length of each text and the places of the marks that cuts left.

    When the store is lost, this tells a copy made after a cut from one made before it. A row with
    no mark has no outline, since lengths alone would not tell them apart.
    """
    parts = []
    for column in spec.text:
        text = str(row.get(column) or "")
        places = [str(mark.start()) for mark in _MARK.finditer(text)]
        if places:
            parts.append(f"{column}:{len(text)}:{','.join(places)}")
    return " ".join(parts)


def is_hashed_id(id_: str) -> bool:
    """Tell whether an id is a hash, as are those that memdeck 0.1.0 gave to imported rows."""
    return _HASHED_ID.fullmatch(id_) is not None


def stand_in(row: Row) -> str:
    """Name a memory by its time and its length, in place of an id that is a hash of its text."""
    return f"{STAND_IN_PREFIX}{row.get('timestamp') or 0:.0f}-{len(row['text'] or '')}"


def stand_ins(deck: Deck, ids: Collection[str]) -> list[str]:
    """Return a stand-in for each wording of those of the memories that have a hashed id."""
    hashed = [id_ for id_ in ids if is_hashed_id(id_)]
    found: set[str] = set()
    for spec in (MEMORIES, row_versions_of(MEMORIES)):
        rows = deck.store.snapshot(spec).select("id", hashed, ["id", "text", "timestamp"])
        found.update(stand_in(row) for row in rows.to_pylist())
    return sorted(found)


def with_ids_replaced(rows: pa.Table, new_ids: Mapping[str, str]) -> pa.Table:
    """Put the new ids in place of hashed ones, wherever they stand in a column of text."""

    def replaced(cell: str | None) -> str | None:
        return cell and _HASHED_ID.sub(lambda found: new_ids.get(found[0], found[0]), cell)

    if not new_ids:
        return rows
    for place, field in enumerate(rows.schema):
        if pa.types.is_string(field.type):
            cells = [replaced(cell) for cell in rows[field.name].to_pylist()]
            rows = rows.set_column(place, field, pa.array(cells, field.type))
    return rows


def _stored_entries(deck: Deck) -> list[Entry]:
    return [Entry(**row) for row in deck.store.snapshot(ERASURES).read().to_pylist()]


def _journalled_entries(deck: Deck, stored: list[Entry]) -> list[Entry]:
    """Return the entries of the journal's erasures that are not among those stored."""
    recorded = {entry.id for entry in stored}
    entries = []
    for action in reading.history(deck):
        is_erasure = action.kind in KINDS and action.reversal is Reversal.FINAL
        if is_erasure and _name_of(action) not in recorded:
            entries += _entries_of_action(deck, action)
    return entries


def _entries_of_replaced(deck: Deck, own: list[Entry]) -> list[Entry]:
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


def _name_of(action: Action) -> str:
    return erasure_id(action.timestamp, action.id, action.effects)


def _entries_of_action(deck: Deck, action: Action) -> list[Entry]:
    removed: dict[str, set[str]] = defaultdict(set)
    touched: dict[str, set[str]] = defaultdict(set)
    for effect in action.effects:
        keys = set(effect.keys)
        if effect.table not in (
            EVENTS.name,
            row_versions_of(EVENTS).name,
        ):  # No event's id hashes text.
            keys = {key for key in keys if not _HASHED_ID.search(key)}
        if effect.op is Op.ERASE:
            removed[effect.table] |= keys
        if effect.op is not Op.INSERT:
            touched[effect.table] |= keys
    entries = []
    for spec in DECLARED_TABLES:
        erased = removed[spec.name]
        # A row whose earlier wording left the journal has that wording in an older file.
        cut = sorted((touched[spec.name] | touched[row_versions_of(spec).name]) - erased)
        if erased or cut:
            name = _name_of(action)
            outlines = _outlines(deck, spec, cut)
            entries.append(Entry(name, action.kind, spec.name, sorted(erased), cut, outlines))
    return entries


def _outlines(deck: Deck, spec: TableSpec, keys: list[str]) -> list[str]:
    rows = deck.store.snapshot(spec).select(spec.key, keys).to_pylist()
    by_key = {row[spec.key]: outline(spec, row) for row in rows}
    return [by_key.get(key, "") for key in keys]


def _copy_path(deck: Deck) -> Path:
    return deck.settings.places.own_data / "erased" / f"{deck.settings.cache_dir.name}.json"


def _write_copy(deck: Deck, entries: list[Entry]) -> None:
    path = _copy_path(deck)
    copy = Copy(store=Location(deck.settings.store).uri)
    with suppress(FileNotFoundError, ValidationError):
        copy = Copy.model_validate_json(path.read_bytes())
    user = deck.store.user
    copy.users[user] = without_repeats([*copy.users.get(user, []), *entries])
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(copy.model_dump_json().encode())

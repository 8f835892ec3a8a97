"""Restoring a backup: the store is built anew beside the old one, and the two are swapped.

Before that, the backup's tables are checked, and text that has been erased since is taken out.
"""

import json
import uuid
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from memdeck_core.actions.erasure.digests import vote_id_replacements
from memdeck_core.adapter.agent import Capability
from memdeck_core.clock import format_time, to_datetime
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.journal import erasure_record, log
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.log import ActionState
from memdeck_core.journal.operations import Repair
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.recovery import recover
from memdeck_core.journal.steps import Revived
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import conform, with_column
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.dump import Dump, write_table
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.store.maintenance.swap import check_replaceable, is_unfinished, replace_store
from memdeck_core.store.memories import status_of
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import EVENTS, MEMORIES, REQUIRED_COLUMNS
from memdeck_core.store.tables.journal import ERASURES, LOG, row_versions_of
from memdeck_core.store.tables.registry import DECLARED_TABLES, TABLES_BY_NAME
from memdeck_core.store.tables.spec import (
    DEFAULT_USER,
    FORMAT_KEY,
    FORMAT_VERSION,
    USER_KEY,
    Row,
    TableSpec,
)
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact
from memdeck_core.transfer.backup import Backup, read_backup, take_backup
from memdeck_core.transfer.erasures import ErasedRows, ErasureFilter, FileKind

_IDENTIFYING_SCHEMA = pa.schema(map(MEMORIES.schema.field, ("id", "text", "scope", "timestamp")))
_COMPARED_SCHEMA = pa.schema(
    {name: pa.string() for name in ("id", "text", "scope", "status", "metadataJson")}
)
_MALFORMED = (ValueError, KeyError, TypeError, RecursionError, pa.ArrowException)


@dataclass(frozen=True)
class _FilteredBackup:
    """A backup's tables without the text that has been erased since."""

    tables: Dump
    erased: ErasedRows
    records: dict[str, list[erasure_record.ErasureEntry]]
    """For each user, the record of erasures that the restored store is to have."""


class _MemoryState(NamedTuple):
    """What the preview compares of one row of a memory."""

    text: str
    scope: str
    status: str


def plan_restore(
    deck: Deck, path: Path, progress: Progress = no_progress, *, with_erased: bool = False
) -> Plan:
    """Plan to replace the store with a backup, or with a folder that a restore kept.

    Text that has been erased since stays out, unless `with_erased` is set.
    """
    folder = check_replaceable(deck.store)
    backup = _read_folder(deck, path, progress) if path.is_dir() else read_backup(path)
    whole = _checked_tables(deck.store, backup.tables, one_line(path.name))
    previewed = _filter_backup(deck, whole)
    tables = whole if with_erased else previewed.tables
    changes = _changes(deck, tables)
    restored_ids = [change.id for change in changes if change.change == "restore"]
    options = ["--with-erased"] if with_erased else []

    def procedure(deck: Deck, progress: Progress) -> Report:
        filtered = _filter_backup(deck, whole)  # Again, for the wordings under the lease.
        if filtered.records != previewed.records:
            raise RefusedError("Something was erased since this was planned.", "Run it again.")
        if with_erased:
            filtered = replace(filtered, tables=whole)
        stamp = f"{to_datetime(deck.now()):%Y%m%d-%H%M%S}"
        old_folder = replace_store(
            deck.store, stamp, lambda new: _build_store(deck, new, filtered, progress)
        )
        return _report(deck, old_folder)

    return Plan(
        kind="restore",
        title=f"Restore the backup of {format_time(backup.created)}",
        changes=changes,
        operation=Repair(procedure, [Revived(MEMORIES, restored_ids)]),
        notes=[
            *deck.agent.notes_on_replacing(tables[MEMORIES.name].rows),
            *previewed.erased.warnings(with_erased=with_erased),
            *_notes(deck, folder, tables),
        ],
        command=shell_command("restore", str(path), *options),
        data=previewed.erased.to_json(with_erased=with_erased),
        reversal=Reversal.FINAL,
        needs_closed=True,
    )


# Reading and checking the backup


def _read_folder(deck: Deck, folder: Path, progress: Progress) -> Backup:
    """Take a backup of the store in a folder that an earlier restore kept."""
    if is_unfinished(folder.resolve()):
        raise RefusedError(f"{folder} is from a restore that was cut short.", "Use the backup.")
    settings = replace(deck.settings, store=str(folder.resolve()))
    source = Deck(settings, clock=deck.now, actor=deck.actor, store=Store(settings.store))
    source.store.check()
    return take_backup(source, progress)


def _checked_tables(store: Store, tables: Dump, file_name: str) -> Dump:
    """Return the tables as they are to be written, or refuse them if they do not make a store."""
    for table in tables.values():
        version = (table.rows.schema.metadata or {}).get(FORMAT_KEY, b"0")
        if not version.isdigit() or int(version[:9]) > FORMAT_VERSION:
            raise BadInputError(f"{file_name} was written by a newer memdeck.", "Upgrade memdeck.")
    tables = dict(tables)
    try:
        memories = tables.get(MEMORIES.name)
        if memories is None or set(REQUIRED_COLUMNS) - set(memories.rows.column_names):
            raise ValueError("it has no memories table with the expected columns")
        for user in _users(tables):
            for spec in TABLES_BY_NAME.values():
                name = store.for_user(user).table(spec).name
                if name in tables:
                    tables[name] = replace(
                        tables[name], rows=_checked_rows(spec, tables[name].rows)
                    )
    except _MALFORMED as error:
        detail = one_line(str(error), 120)
        raise BadInputError(
            f"{file_name} does not hold a store that memdeck can open: {detail}.",
            "Nothing was changed. Use another backup.",
        ) from None
    return tables


def _users(tables: Dump) -> set[str]:
    users = {DEFAULT_USER}
    for name, table in tables.items():
        if name.startswith("memdeck_user_"):
            metadata = table.rows.schema.metadata or {}
            users.add(metadata[USER_KEY].decode())
    return users


def _checked_rows(spec: TableSpec, rows: pa.Table) -> pa.Table:
    if not pa.types.is_string(rows[spec.key].type):
        raise ValueError(f"the ids of {spec.name} are not text")
    typed = conform(rows, spec.schema, spec.defaults)  # This raises if a column has a wrong type.
    if spec is not LOG:
        return rows
    steps = [_steps_without_versions(entry) for entry in typed.to_pylist()]
    return with_column(rows, "stepsJson", pa.array(steps, pa.string()))


def _steps_without_versions(entry: Row) -> str | None:
    """Return a journal entry's steps undated, since a restored table counts versions from 1."""
    opens_an_action = entry["kind"] is not None
    is_sound = (entry["action"] or "").isdecimal() and entry["state"] in tuple(ActionState)
    if not is_sound or (opens_an_action and entry["reversal"] not in tuple(Reversal)):
        raise ValueError("its journal has an entry that makes no sense")
    if not opens_an_action:
        return None
    return compact([vars(effect) for effect in _effects(entry)])


def _effects(entry: Row) -> list[Effect]:
    return [
        Effect(Op(step["op"]), step["table"], tuple(step["keys"]), tuple(step["columns"]))
        for step in json.loads(entry["stepsJson"])
    ]


# Taking erased text out


def _filter_backup(deck: Deck, tables: Dump) -> _FilteredBackup:
    """Take what has been erased since out of every table of every user."""
    filtered = _FilteredBackup(dict(tables), ErasedRows(), {})
    users = _users(tables)
    with suppress(StoreError):  # The store may be damaged.
        users.update(deck.store.users())
    for user in sorted(users):
        user_deck = deck.for_user(user)
        filtered.records[user] = _filter_user(user_deck, filtered.tables, filtered.erased)
    return filtered


def _filter_user(deck: Deck, tables: Dump, erased: ErasedRows) -> list[erasure_record.ErasureEntry]:
    """Replace one user's tables with filtered ones, and return that user's record of erasures."""
    names = {spec: deck.store.table(spec).name for spec in TABLES_BY_NAME.values()}
    rows_of = {spec: tables[name].rows for spec, name in names.items() if name in tables}
    erasure_filter = ErasureFilter(deck, erased, FileKind.BACKUP, _erasures_in(rows_of))

    memories = []
    for spec in (MEMORIES, row_versions_of(MEMORIES)):
        if spec in rows_of:
            memories += conform(rows_of[spec], _IDENTIFYING_SCHEMA, {}).to_pylist()
    erasure_filter.recognise_hashed_ids(memories)
    renamed = erasure_filter.new_ids(memories)
    renamed |= vote_id_replacements(rows_of, renamed)
    rows_of = {
        spec: erasure_record.with_ids_replaced(rows, renamed) for spec, rows in rows_of.items()
    }

    for spec in dict.fromkeys([MEMORIES, EVENTS, *DECLARED_TABLES]):
        if spec in rows_of:
            rows_of[spec] = erasure_filter.filter_table(spec, rows_of[spec])
        copies = row_versions_of(spec)
        if copies in rows_of:
            rows_of[copies] = erasure_filter.filter_journal_copies(spec, rows_of[copies])

    # An id that is a hash of an erased text would give the text away.
    hashed_ids = filter(erasure_record.is_hashed_id, erasure_filter.gone[MEMORIES])
    random_ids = {hashed_id: str(uuid.uuid4()) for hashed_id in hashed_ids}
    random_ids |= vote_id_replacements(rows_of, random_ids)
    for spec, rows in rows_of.items():
        name = names[spec]
        tables[name] = replace(
            tables[name], rows=erasure_record.with_ids_replaced(rows, random_ids)
        )
    return [*erasure_filter.entries, *erasure_filter.entries_of_other_stores()]


def _erasures_in(rows_of: dict[TableSpec, pa.Table]) -> set[str]:
    """Return the ids of the erasures that had been made when the backup was taken."""
    ids: set[str] = set()
    if ERASURES in rows_of:
        ids.update(rows_of[ERASURES]["id"].to_pylist())
    if LOG in rows_of:
        entries = conform(rows_of[LOG], LOG.schema, {}).to_pylist()
        ended = {
            entry["action"]
            for entry in entries
            if entry["state"] in (ActionState.PURGING, ActionState.DONE)
        }
        for entry in entries:
            if entry["kind"] in erasure_record.ERASURE_KINDS and entry["action"] in ended:
                ids.add(
                    erasure_record.erasure_id(entry["timestamp"], entry["action"], _effects(entry))
                )
    return ids


# The preview


def _changes(deck: Deck, tables: Dump) -> list[Change]:
    """List the memories that come back, that go back to an earlier state, and that go."""
    then = _states_by_id(tables[MEMORIES.name].rows)
    try:
        now = _states_by_id(deck.store.snapshot(MEMORIES).read(_COMPARED_SCHEMA.names))
    except (StoreError, pa.ArrowException):
        now = {}
    restored = [id_ for id_ in then if id_ not in now]
    reverted = [id_ for id_ in then if id_ in now and now[id_] != then[id_]]
    removed = [id_ for id_ in now if id_ not in then]
    return [
        *(Change(id_, "restore", min(then[id_]).text) for id_ in restored),
        *(Change(id_, "revert", min(then[id_]).text) for id_ in reverted),
        *(Change(id_, "remove", min(now[id_]).text) for id_ in removed),
    ]


def _states_by_id(rows: pa.Table) -> dict[str, set[_MemoryState]]:
    rows = conform(rows, _COMPARED_SCHEMA, MEMORIES.defaults)
    columns = (rows["id"], rows["text"], rows["scope"], status_of(rows))
    values = [column.fill_null("").to_pylist() for column in columns]
    states = defaultdict(set)
    for id_, text, scope, status in zip(*values, strict=True):
        states[id_].add(_MemoryState(text, scope, status))
    return dict(states)


def _notes(deck: Deck, folder: Path, tables: Dump) -> list[str]:
    rows = sum(table.rows.num_rows for table in tables.values())
    notes = [f"The backup is sound: {counted(rows, 'row')} in {counted(len(tables), 'table')}."]
    present = deck.store.location.tables()
    if not present:
        return [*notes, f"There is no store at {folder}, so one is created."]
    lost = [one_line(name, 40) for name in present if name not in tables and "memdeck_" not in name]
    if lost:
        notes.append(f"These tables are not in the backup, and go: {', '.join(lost)}.")
    return [
        *notes,
        "Every table of every user goes back, events and the journal included. The store as it "
        "is now is kept in a folder beside it, and can be restored in turn.",
    ]


# Building the new store


def _build_store(deck: Deck, folder: Path, backup: _FilteredBackup, progress: Progress) -> None:
    for done, (name, table) in enumerate(backup.tables.items()):
        progress("Writing the tables", done, len(backup.tables))
        write_table(folder, name, table)
    # The record of erasures in the data folder is filed by the settings, so they stay the same.
    restored = Deck(deck.settings, clock=deck.now, actor=deck.actor, store=Store(str(folder)))
    restored.store.check()
    for user, entries in backup.records.items():
        user_deck = restored if user == restored.store.user else restored.for_user(user)
        recover(user_deck, progress)
        _carry_over_erasures(user_deck, entries)


def _carry_over_erasures(deck: Deck, entries: list[erasure_record.ErasureEntry]) -> None:
    """Give the restored store the erasures that came after its backup."""
    known = {entry.id for entry in erasure_record.entries_in_store(deck)}
    effects = []
    for entry in entries:
        if entry.id in known:
            continue
        spec = TABLES_BY_NAME[entry.table]
        absent = set(entry.erased)
        for table in (spec, row_versions_of(spec)):
            present = deck.store.snapshot(table).select(spec.key, absent, [spec.key])
            absent.difference_update(present[spec.key].to_pylist())
        effects.append(Effect(Op.ERASE, spec.name, tuple(sorted(absent))))
    erasure_record.update_record(deck, entries)
    if effects:
        # `reconcile` and the backfill of conversations go by the journal.
        title = "Keep what was erased after the backup erased"
        log.begin(
            deck, Plan("erase", title, reversal=Reversal.HOUSEKEEPING), effects, ActionState.DONE
        )


def _report(deck: Deck, old_folder: Path | None) -> Report:
    lines = []
    if old_folder:
        lines.append(
            f"The store as it was is in {old_folder}. Delete that folder once you are content."
        )
        lines.extend(_way_back(deck, old_folder))
    if Capability.COMPACT in deck.agent.capabilities:
        lines.append("A backup holds no indexes: `memdeck reindex` builds them.")
    return Report(lines, {"replaced": str(old_folder) if old_folder else None})


def _way_back(deck: Deck, old: Path) -> list[str]:
    """Say how to go back to the folder that was replaced, if it is a store to go back to."""
    location = Location(str(old))
    if MEMORIES.name not in location.tables():
        return []
    command = shell_command("restore", str(old), "--store", deck.settings.store)
    if any(table.damage for table in layouts(location)):
        repair = shell_command("repair", "--store", str(old))
        return [f"It is damaged. To go back to it: {repair}, and then {command}"]
    return [f"To go back to it: {command}"]

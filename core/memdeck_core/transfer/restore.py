"""Restoring a backup: the store is built anew beside the old one, and the two are swapped."""

import dataclasses
from pathlib import Path

import pyarrow as pa

from memdeck_core.clock import format_time, to_datetime
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.journal import log
from memdeck_core.journal.effects import Effect, Op
from memdeck_core.journal.erasure_record import Entry, entries_in_store, keep_record
from memdeck_core.journal.log import State
from memdeck_core.journal.operations import Repair
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.recovery import recover
from memdeck_core.journal.steps import Revived
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import conform
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.dump import Dump, write_table
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.store.maintenance.swap import check_replaceable, is_unfinished, replace_store
from memdeck_core.store.memories import status_of
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.registry import TABLES_BY_NAME
from memdeck_core.text.display import counted, one_line
from memdeck_core.transfer.backup import take_backup
from memdeck_core.transfer.backup_file import Backup, read_backup
from memdeck_core.transfer.restorable import SiftedBackup, restorable, sift_backup

_COMPARED = pa.schema({n: pa.string() for n in ("id", "text", "scope", "status", "metadataJson")})


def plan_restore(
    deck: Deck, path: Path, progress: Progress = no_progress, *, with_erased: bool = False
) -> Plan:
    """Plan to replace the store with a backup, or with a folder that a restore kept.

    Text that has been erased since stays out, unless `with_erased` is set.
    """
    folder = check_replaceable(deck.store)
    backup = _from_folder(deck, path, progress) if path.is_dir() else read_backup(path)
    whole = restorable(deck.store, backup.tables, one_line(path.name))
    previewed = sift_backup(deck, whole)
    tables = whole if with_erased else previewed.tables
    changes = _changes(deck, tables)

    def procedure(deck: Deck, progress: Progress) -> Report:
        sifted = sift_backup(deck, whole)  # Again, for the wordings as they are under the lease.
        if sifted.records != previewed.records:
            raise RefusedError("Something was erased since this was planned.", "Run it again.")
        if with_erased:
            sifted = dataclasses.replace(sifted, tables=whole)
        stamp = f"{to_datetime(deck.now()):%Y%m%d-%H%M%S}"
        old = replace_store(deck.store, stamp, lambda new: _fill(deck, new, sifted, progress))
        return _report(deck, old)

    return Plan(
        kind="restore",
        title=f"Restore the backup of {format_time(backup.created)} UTC",
        changes=changes,
        operation=Repair(
            procedure,
            [Revived(MEMORIES, [change.id for change in changes if change.change == "restore"])],
        ),
        notes=[
            *deck.agent.notes_on_replacing(tables[MEMORIES.name].rows),
            *previewed.tally.warnings(with_erased=with_erased),
            *_notes(deck, folder, tables),
        ],
        command=shell_command("restore", str(path), *(["--with-erased"] if with_erased else [])),
        data=previewed.tally.to_json(with_erased=with_erased),
        reversal=Reversal.FINAL,
        needs_closed=True,
    )


def _deck_on(deck: Deck, folder: Path) -> Deck:
    settings = dataclasses.replace(deck.settings, store=str(folder.resolve()))
    return Deck(settings, clock=deck.now, actor=deck.actor)


def _from_folder(deck: Deck, folder: Path, progress: Progress) -> Backup:
    if is_unfinished(folder.resolve()):
        raise RefusedError(f"{folder} is from a restore that was cut short.", "Use the backup.")
    source = _deck_on(deck, folder)
    source.store.check()
    return take_backup(source, progress)


def _fill(deck: Deck, folder: Path, sifted: SiftedBackup, progress: Progress) -> None:
    for done, (name, table) in enumerate(sifted.tables.items()):
        progress("Writing the tables", done, len(sifted.tables))
        write_table(folder, name, table)
    # It keeps the store's settings, by which its record of erasures is filed in the data folder.
    restored = Deck(deck.settings, clock=deck.now, actor=deck.actor, store=Store(str(folder)))
    restored.store.check()
    for user, entries in sifted.records.items():
        theirs = restored if user == restored.store.user else restored.for_user(user)
        recover(theirs, progress)
        _carry_over_erasures(theirs, entries)


def _carry_over_erasures(deck: Deck, entries: list[Entry]) -> None:
    """Give the restored store the erasures that came after its backup."""
    known = {entry.id for entry in entries_in_store(deck)}
    effects = []
    for entry in entries:
        if entry.id in known:
            continue
        spec = TABLES_BY_NAME[entry.table]
        absent = set(entry.erased)
        for holder in (spec, row_versions_of(spec)):
            held = deck.store.snapshot(holder).select(spec.key, absent, [spec.key])
            absent.difference_update(held[spec.key].to_pylist())
        effects.append(Effect(Op.ERASE, spec.name, tuple(sorted(absent))))
    keep_record(deck, entries)
    if effects:
        # `reconcile` and the backfill of conversations go by the journal.
        title = "Keep what was erased after the backup erased"
        log.begin(deck, Plan("erase", title, reversal=Reversal.HOUSEKEEPING), effects, State.DONE)


def _changes(deck: Deck, tables: Dump) -> list[Change]:
    then = _by_id(tables[MEMORIES.name].rows)
    try:
        now = _by_id(deck.store.snapshot(MEMORIES).read(_COMPARED.names))
    except (StoreError, pa.ArrowException):
        now = {}
    return [
        *(Change(id_, "restore", min(then[id_])[0]) for id_ in then if id_ not in now),
        *(Change(i, "revert", min(then[i])[0]) for i in then if now.get(i, then[i]) != then[i]),
        *(Change(id_, "remove", min(now[id_])[0]) for id_ in now if id_ not in then),
    ]


def _by_id(rows: pa.Table) -> dict[str, set[tuple[str, str, str]]]:
    """The text, scope and status of each row of each memory."""
    rows = conform(rows, _COMPARED, MEMORIES.defaults)
    columns = (rows["id"], rows["text"], rows["scope"], status_of(rows))
    found: dict[str, set[tuple[str, str, str]]] = {}
    for id_, text, scope, status in zip(
        *(c.fill_null("").to_pylist() for c in columns), strict=True
    ):
        found.setdefault(id_, set()).add((text, scope, status))
    return found


def _notes(deck: Deck, folder: Path, tables: Dump) -> list[str]:
    rows = sum(table.rows.num_rows for table in tables.values())
    notes = [f"The backup is sound: {counted(rows, 'row')} in {counted(len(tables), 'table')}."]
    if not (present := deck.store.location.tables()):
        return [*notes, f"There is no store at {folder}, so one is created."]
    if gone := [one_line(n, 40) for n in present if n not in tables and "memdeck_" not in n]:
        notes.append(f"These tables are not in the backup, and go: {', '.join(gone)}.")
    return [
        *notes,
        "Every table of every user goes back, events and the journal included. The store as it "
        "is now is kept in a folder beside it, and can be restored in turn.",
    ]


def _way_back(deck: Deck, old: Path) -> list[str]:
    """Say how to go back to the folder that was replaced, if it is a store to go back to."""
    location = Location(str(old))
    if MEMORIES.name not in location.tables():
        return []
    command = shell_command("restore", str(old), "--store", deck.store.location.uri)
    if any(table.damage for table in layouts(location)):
        repair = shell_command("repair", "--store", str(old))
        return [f"It is damaged. To go back to it: {repair}, and then {command}"]
    return [f"To go back to it: {command}"]


def _report(deck: Deck, old: Path | None) -> Report:
    lines = ["A backup holds no indexes: `memdeck reindex` builds them."]
    if old:
        lines[:0] = [
            f"The store as it was is in {old}. Delete that folder once you are content.",
            *_way_back(deck, old),
        ]
    return Report(lines, {"replaced": old and str(old)})

"""Restoring a backup: the store is built anew beside the old one, and the two are swapped."""

import dataclasses
from pathlib import Path

import pyarrow as pa

from memdeck_core.actions import journal, log
from memdeck_core.actions.effects import Effect, Op
from memdeck_core.actions.log import State
from memdeck_core.actions.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.actions.recovery import recover
from memdeck_core.actions.steps import Revived
from memdeck_core.clock import format_time, to_datetime
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.arrow import conform
from memdeck_core.store.dump import Dump, write_table
from memdeck_core.store.memories import status_of
from memdeck_core.store.swap import check_replaceable, is_unfinished, replace_store
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.display import counted, one_line
from memdeck_core.transfer.backup import take_backup
from memdeck_core.transfer.backup_file import Backup, read_backup
from memdeck_core.transfer.erasures import Erasures, compare_erasures, erasure_warning
from memdeck_core.transfer.restorable import restorable

_COMPARED = pa.schema({n: pa.string() for n in ("id", "text", "scope", "status", "metadataJson")})
_UNKNOWN_ERASURES = (
    "This store's journal cannot be read, so memdeck cannot tell whether the backup holds "
    "anything that was erased since."
)


def plan_restore(deck: Deck, path: Path, progress: Progress = no_progress) -> Plan:
    """`path` is a backup, or the folder of a store, such as one that a restore replaced."""
    folder = check_replaceable(deck.store.location)
    backup = _from_folder(deck, path, progress) if path.is_dir() else read_backup(path)
    tables = restorable(deck.store, backup.tables, one_line(path.name))
    erasures = compare_erasures(deck, tables)
    warnings = erasure_warning(erasures.returning) + ([] if erasures.known else [_UNKNOWN_ERASURES])
    changes = _changes(deck, tables)

    def procedure(deck: Deck, progress: Progress) -> Report:
        if compare_erasures(deck, tables) != erasures:
            raise RefusedError("Something was erased since this was planned.", "Run it again.")
        stamp = f"{to_datetime(deck.now()):%Y%m%d-%H%M%S}"
        old = replace_store(
            deck.store.location, stamp, lambda new: _fill(deck, new, tables, erasures, progress)
        )
        return _report(old)

    return Plan(
        kind="restore",
        title=f"Restore the backup of {format_time(backup.created)} UTC",
        changes=changes,
        steps=[Revived(MEMORIES, [change.id for change in changes if change.change == "restore"])],
        notes=[*warnings, *_notes(deck, folder, tables)],
        command=shell_command("restore", str(path)),
        data={"erased": sorted(erasures.returning.get(MEMORIES, ())), "warnings": warnings},
        reversal=Reversal.FINAL,
        needs_closed=True,
        procedure=procedure,
        mends=True,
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


def _fill(deck: Deck, folder: Path, tables: Dump, erasures: Erasures, progress: Progress) -> None:
    for done, (name, table) in enumerate(tables.items()):
        progress("Writing the tables", done, len(tables))
        write_table(folder, name, table)
    restored = _deck_on(deck, folder)
    restored.store.check()
    for user in dict.fromkeys([*restored.store.users(), *erasures.staying]):
        theirs = restored if user == restored.store.user else restored.for_user(user)
        recover(theirs, progress)
        # Forgotten, they could come back from a later file with no warning.
        effects = [
            Effect(Op.ERASE, spec.name, tuple(sorted(unknown)))
            for spec, keys in erasures.staying.get(user, {}).items()
            if (unknown := keys - journal.erased(theirs, spec))
        ]
        if effects:
            title = "Keep what was erased after the backup erased"
            record = Plan("erase", title, reversal=Reversal.HOUSEKEEPING)
            log.begin(theirs, record, effects, State.DONE)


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


def _report(old: Path | None) -> Report:
    lines = ["A backup holds no indexes: `memdeck reindex` builds them."]
    if old:
        lines[:0] = [
            f"The store as it was is in {old}. Delete that folder once you are content.",
            f"To go back to it: {shell_command('restore', str(old))}",
        ]
    return Report(lines, {"replaced": old and str(old)})

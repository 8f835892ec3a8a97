"""Backing up a store. It only looks, so it works beside the plugin and on a read-only disk."""

import dataclasses
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import ReadOnly
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import unsaved_evidence
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.lease import LEASE_TABLE
from memdeck_core.store.maintenance.dump import Dump, TableDump, dump_store
from memdeck_core.store.output import check_output, first_bytes
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import FORMAT_KEY, FORMAT_VERSION, USER_KEY, TableSpec
from memdeck_core.text.display import counted, format_bytes
from memdeck_core.transfer.backup_file import Backup, is_backup, write_backup


def plan_backup(deck: Deck, path: Path) -> Plan:
    location = deck.store.location
    notes = ["The file is not encrypted, and `memdeck erase` does not reach it."]
    if first_bytes(check_output(path, location), 1):
        if not is_backup(path):
            raise RefusedError(f"{path} exists and is not a backup.", "Choose another name.")
        notes.insert(0, f"It replaces the backup at {path}, once the new one is verified.")

    def procedure(deck: Deck, progress: Progress) -> Report:
        backup = take_backup(deck, progress)
        progress("Writing and verifying the backup", 0, 0)
        write_backup(path, backup, location)
        rows = {name: table.rows.num_rows for name, table in backup.tables.items()}
        memories = pc.count_distinct(backup.tables[MEMORIES.name].rows["id"]).as_py()
        size = path.stat().st_size
        summary = (
            f"{path} holds {counted(memories, 'memory')} ({counted(sum(rows.values()), 'row')} in "
            f"{counted(len(rows), 'table')}, {format_bytes(size)}), and was read back whole."
        )
        data = {"file": str(path), "bytes": size, "tables": rows, "verified": True}
        return Report([summary, notes[-1]], data)

    return Plan(
        kind="backup",
        title=f"Back up the store to {path}",
        changes=[Change(name, "copy") for name in location.tables() if name != LEASE_TABLE],
        notes=notes,
        command=shell_command("backup", str(path)),
        reversal=Reversal.HOUSEKEEPING,
        operation=ReadOnly(procedure),
    )


def take_backup(deck: Deck, progress: Progress) -> Backup:
    """Every table, and the evidence for audits that so far only old versions hold."""
    tables = dump_store(deck.store, progress)
    for spec, rows in unsaved_evidence(deck, progress).items():
        if rows.num_rows:
            _add(deck, tables, spec, rows)
    return Backup(deck.now(), tables)


def _add(deck: Deck, tables: Dump, spec: TableSpec, rows: pa.Table) -> None:
    name = deck.store.table(spec).name
    marks = {FORMAT_KEY: str(FORMAT_VERSION), USER_KEY: deck.store.user}
    table = tables.get(name) or TableDump(spec.schema.with_metadata(marks).empty_table())
    saved = table.rows.filter(pc.invert(is_in(table.rows[spec.key], rows[spec.key].to_pylist())))
    both = pa.concat_tables([saved, conform(rows, saved.schema, spec.defaults)])
    tables[name] = dataclasses.replace(table, rows=both)

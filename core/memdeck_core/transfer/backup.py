"""Backing up a store, and reading a backup file.

A backup only looks at the store, so it works beside a running agent and on a read-only disk.

The file is a zip of one Arrow stream for each table, sealed with a SHA-256 of all its bytes.
Nothing in it is compressed, so its size says how much memory it takes to read.
"""

import hashlib
import os
import re
import zipfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.journal.operations import ReadOnly
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import unsaved_evidence
from memdeck_core.store.arrow import conform, is_in, same_rows
from memdeck_core.store.lease import LEASE_TABLE
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.dump import Dump, TableDump, dump_store
from memdeck_core.store.output import atomic_write, check_output, first_bytes, sync
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import FORMAT_KEY, FORMAT_VERSION, USER_KEY, TableSpec
from memdeck_core.text.display import counted, format_bytes, one_line
from memdeck_core.transfer.source import over_limit, require_file

MAX_BACKUP_BYTES = 16_000_000_000

_FORMAT = 1
_MANIFEST = "memdeck-backup.json"
_NAME_OFFSET = 30
"""Where a zip file names its first member."""
_SEAL_BYTES = 64
_BATCH_ROWS = 8192
_TABLE_NAME = re.compile(r"[^\x00-\x1f/\\:%?#.][^\x00-\x1f/\\:%?#]{0,200}")
_MALFORMED = (ValueError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile)
_NOT_PROTECTED = "The file is not encrypted, and `memdeck erase` does not reach it."


@dataclass(frozen=True)
class Backup:
    """Every table of a store, and when they were read."""

    created: int
    tables: Dump


class _TableManifest(BaseModel):
    """What a backup file says of one of its tables."""

    name: str
    rows: int
    config: dict[str, str]
    storage_version: str


class _BackupManifest(BaseModel):
    """The first member of a backup file."""

    format: int
    created: int
    tables: list[_TableManifest]


def plan_backup(deck: Deck, path: Path) -> Plan:
    """Plan to write a backup. Only another backup may be replaced."""
    location = deck.store.location
    notes = [_NOT_PROTECTED]
    if first_bytes(check_output(path, location), 1):
        if not _is_backup(path):
            raise RefusedError(f"{path} exists and is not a backup.", "Choose another name.")
        notes.insert(0, f"It replaces the backup at {path}, once the new one is verified.")

    table_names = [name for name in location.tables() if name != LEASE_TABLE]
    if deck.store.has_external_memories:
        table_names.insert(0, MEMORIES.name)

    def procedure(deck: Deck, progress: Progress) -> Report:
        backup = take_backup(deck, progress)
        progress("Writing and verifying the backup", 0, 0)
        write_backup(path, backup, location)
        return _report(path, backup)

    return Plan(
        kind="backup",
        title=f"Back up the store to {path}",
        changes=[Change(name, "copy") for name in table_names],
        notes=notes,
        command=shell_command("backup", str(path)),
        reversal=Reversal.HOUSEKEEPING,
        operation=ReadOnly(procedure),
    )


def take_backup(deck: Deck, progress: Progress) -> Backup:
    """Read every table, with the evidence for audits that so far only old versions hold."""
    tables = dump_store(deck.store, progress)
    for spec, rows in unsaved_evidence(deck, progress).items():
        if rows.num_rows:
            _add_rows(deck, tables, spec, rows)
    return Backup(deck.now(), tables)


def write_backup(path: Path, backup: Backup, store: Location | None = None) -> None:
    """Write the file. It appears only if it reads back, as a restore would read it, unchanged."""

    def seal_and_verify(draft: Path) -> None:
        with draft.open("r+b") as file:
            file.write(_digest(file))
        sync(draft)
        written = _read(draft, one_line(path.name)).tables
        for name, table in backup.tables.items():
            if not same_rows(table.rows, written[name].rows):
                raise StoreError(
                    f"{path} did not read back as it was written.", "Try another disk."
                )

    with atomic_write(path, store, seal_and_verify) as file, zipfile.ZipFile(file, "w") as bundle:
        bundle.comment = b"0" * _SEAL_BYTES
        bundle.writestr(_MANIFEST, _manifest(backup).model_dump_json(indent=1))
        for index, table in enumerate(backup.tables.values()):
            with (
                bundle.open(_member_name(index), "w", force_zip64=True) as member,
                pa.ipc.new_stream(member, table.rows.schema) as stream,
            ):
                stream.write_table(table.rows, _BATCH_ROWS)


def read_backup(path: Path) -> Backup:
    """Return the whole backup with every byte and value checked, or raise `BadInputError`."""
    require_file(path)
    return _read(path, one_line(path.name))


def _add_rows(deck: Deck, tables: Dump, spec: TableSpec, rows: pa.Table) -> None:
    """Put rows into a dumped table, in place of those with the same keys."""
    name = deck.store.table(spec).name
    marks = {FORMAT_KEY: str(FORMAT_VERSION), USER_KEY: deck.store.user}
    table = tables.get(name) or TableDump(spec.schema.with_metadata(marks).empty_table())
    saved = table.rows.filter(pc.invert(is_in(table.rows[spec.key], rows[spec.key].to_pylist())))
    both = pa.concat_tables([saved, conform(rows, saved.schema, spec.defaults)])
    tables[name] = replace(table, rows=both)


def _report(path: Path, backup: Backup) -> Report:
    row_counts = {name: table.rows.num_rows for name, table in backup.tables.items()}
    memory_count = pc.count_distinct(backup.tables[MEMORIES.name].rows["id"]).as_py()
    size = path.stat().st_size
    contents = f"{counted(sum(row_counts.values()), 'row')} in {counted(len(row_counts), 'table')}"
    summary = (
        f"{path} holds {counted(memory_count, 'memory')} ({contents}, {format_bytes(size)}), "
        "and was read back whole."
    )
    data = {"file": str(path), "bytes": size, "tables": row_counts, "verified": True}
    return Report([summary, _NOT_PROTECTED], data)


def _is_backup(path: Path) -> bool:
    return first_bytes(path, _NAME_OFFSET + len(_MANIFEST))[_NAME_OFFSET:] == _MANIFEST.encode()


def _manifest(backup: Backup) -> _BackupManifest:
    tables = [
        _TableManifest(
            name=name,
            rows=table.rows.num_rows,
            config=table.config,
            storage_version=table.storage_version,
        )
        for name, table in backup.tables.items()
    ]
    return _BackupManifest(format=_FORMAT, created=backup.created, tables=tables)


def _member_name(index: int) -> str:
    return f"tables/{index}.arrows"


def _digest(file: BinaryIO) -> bytes:
    """Return the checksum of everything before the seal, and leave the file's position there."""
    remaining = file.seek(0, os.SEEK_END) - _SEAL_BYTES
    file.seek(0)
    digest = hashlib.sha256()
    while remaining > 0:
        chunk = file.read(min(remaining, 1 << 20))
        if not chunk:
            break
        digest.update(chunk)
        remaining -= len(chunk)
    return digest.hexdigest().encode()


def _read(path: Path, name: str) -> Backup:
    if not _is_backup(path):
        raise BadInputError(
            f"{name} is not a memdeck backup, or its beginning is damaged.",
            "An export or an archive comes back with `memdeck import`.",
        )
    size = path.stat().st_size
    if size > MAX_BACKUP_BYTES:
        raise over_limit(name, format_bytes(MAX_BACKUP_BYTES), "Copy the store's folder instead.")
    with path.open("rb") as file:
        if _digest(file) != file.read():
            raise _damaged(name, "it was cut off or altered, and fails its checksum")
        try:
            with zipfile.ZipFile(file) as bundle:
                return _unpack(bundle, size, name)
        except (*_MALFORMED, pa.ArrowException) as error:
            raise _damaged(name, one_line(str(error), 120).rstrip(".")) from None


def _unpack(bundle: zipfile.ZipFile, size: int, name: str) -> Backup:
    """Read the tables. A true checksum proves nothing against a file that was edited on purpose."""
    members = bundle.infolist()
    is_compressed = any(member.compress_type for member in members)
    if is_compressed or sum(member.file_size for member in members) > size:
        raise ValueError("it claims to hold more than its own size")
    manifest = _BackupManifest.model_validate_json(bundle.read(_MANIFEST))
    if manifest.format != _FORMAT:
        raise BadInputError(f"{name} was written by a newer memdeck.", "Upgrade memdeck.")
    if len(members) != len(manifest.tables) + 1:
        raise ValueError("it holds other files than its tables")
    tables: Dump = {}
    for index, entry in enumerate(manifest.tables):
        if not _TABLE_NAME.fullmatch(entry.name) or entry.name in tables:
            raise ValueError(f"'{entry.name}' cannot be the name of one of its tables")
        data = bundle.read(_member_name(index))
        rows = pa.ipc.open_stream(data).read_all()
        if rows.num_rows != entry.rows or max(rows.nbytes, rows.num_rows) > 8 * len(data):
            raise ValueError(f"the table {entry.name} is not of the size that it states")
        rows.validate(full=True)
        tables[entry.name] = TableDump(rows, entry.config, entry.storage_version)
    return Backup(manifest.created, tables)


def _damaged(name: str, cause: str) -> BadInputError:
    return BadInputError(
        f"The backup {name} is damaged: {cause}.", "Nothing was changed. Use another copy."
    )

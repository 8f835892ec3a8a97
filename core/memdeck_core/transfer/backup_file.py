"""The backup file: a zip of one Arrow stream a table, sealed with a SHA-256 of all its bytes.

Nothing in it is compressed, so its size says how much memory it takes to read.
"""

import hashlib
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pydantic import BaseModel

from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.store.arrow import same_rows
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.dump import Dump, TableDump
from memdeck_core.store.output import atomic_write, first_bytes, sync
from memdeck_core.text.display import format_bytes, one_line
from memdeck_core.transfer.limits import MAX_BACKUP_BYTES, over_limit
from memdeck_core.transfer.source import require_file

_FORMAT = 1
_MANIFEST = "memdeck-backup.json"
_NAME_OFFSET = 30
"""Where a zip file names its first member."""
_SEAL_BYTES = 64
_BATCH_ROWS = 8192
_TABLE_NAME = re.compile(r"[^\x00-\x1f/\\:%?#.][^\x00-\x1f/\\:%?#]{0,200}")
_MALFORMED = (ValueError, KeyError, EOFError, OSError, RuntimeError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Backup:
    created: int
    tables: Dump


class _Entry(BaseModel):
    name: str
    rows: int
    config: dict[str, str]
    storage_version: str


class _Manifest(BaseModel):
    format: int
    created: int
    tables: list[_Entry]


def is_backup(path: Path) -> bool:
    return first_bytes(path, _NAME_OFFSET + len(_MANIFEST))[_NAME_OFFSET:] == _MANIFEST.encode()


def write_backup(path: Path, backup: Backup, store: Location | None = None) -> None:
    """The file appears only if it reads back, as a restore would read it, equal to `backup`."""

    def seal_and_verify(draft: Path) -> None:
        with draft.open("r+b") as file:
            file.write(_digest(file))
        sync(draft)
        found = _read(draft, one_line(path.name)).tables
        if not all(same_rows(t.rows, found[name].rows) for name, t in backup.tables.items()):
            raise StoreError(f"{path} did not read back as it was written.", "Try another disk.")

    with atomic_write(path, store, seal_and_verify) as file, zipfile.ZipFile(file, "w") as bundle:
        bundle.comment = b"0" * _SEAL_BYTES
        bundle.writestr(_MANIFEST, _manifest(backup).model_dump_json(indent=1))
        for place, table in enumerate(backup.tables.values()):
            with (
                bundle.open(_member(place), "w", force_zip64=True) as member,
                pa.ipc.new_stream(member, table.rows.schema) as stream,
            ):
                stream.write_table(table.rows, _BATCH_ROWS)


def read_backup(path: Path) -> Backup:
    """The whole backup, with every byte and every value checked, or an error."""
    require_file(path)
    return _read(path, one_line(path.name))


def _manifest(backup: Backup) -> _Manifest:
    entries = [
        _Entry(name=name, rows=t.rows.num_rows, config=t.config, storage_version=t.storage_version)
        for name, t in backup.tables.items()
    ]
    return _Manifest(format=_FORMAT, created=backup.created, tables=entries)


def _member(place: int) -> str:
    return f"tables/{place}.arrows"


def _digest(file: BinaryIO) -> bytes:
    """Of everything before the seal, where it leaves the file's position."""
    left = file.seek(0, 2) - _SEAL_BYTES
    file.seek(0)
    digest = hashlib.sha256()
    while left > 0 and (chunk := file.read(min(left, 1 << 20))):
        digest.update(chunk)
        left -= len(chunk)
    return digest.hexdigest().encode()


def _read(path: Path, name: str) -> Backup:
    if not is_backup(path):
        raise BadInputError(
            f"{name} is not a memdeck backup, or its beginning is damaged.",
            "An export or an archive comes back with `memdeck import`.",
        )
    if (size := path.stat().st_size) > MAX_BACKUP_BYTES:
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
    members = bundle.infolist()
    if any(m.compress_type for m in members) or sum(m.file_size for m in members) > size:
        raise ValueError("it claims to hold more than its own size")
    manifest = _Manifest.model_validate_json(bundle.read(_MANIFEST))
    if manifest.format != _FORMAT:
        raise BadInputError(f"{name} was written by a newer memdeck.", "Upgrade memdeck.")
    if len(members) != len(manifest.tables) + 1:
        raise ValueError("it holds other files than its tables")
    tables: Dump = {}
    for place, entry in enumerate(manifest.tables):
        if not _TABLE_NAME.fullmatch(entry.name) or entry.name in tables:
            raise ValueError(f"'{entry.name}' cannot be the name of one of its tables")
        data = bundle.read(_member(place))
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

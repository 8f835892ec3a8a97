"""Replacing a store's folder with another in one step, and keeping the old one beside it."""

import ctypes
import errno
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from memdeck_core.errors import RefusedError
from memdeck_core.store.lease import LOCK_FILE
from memdeck_core.store.location import Location, writing
from memdeck_core.store.maintenance.dump import TableDump, write_table
from memdeck_core.store.output import sync
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import DEFAULT_USER

_REPLACED = ".replaced-"
_UNFINISHED = "memdeck.unfinished"
"""This file marks the new folder. The swap carries it along, so it never marks the old one."""
_CURRENT_FOLDER = -100  # AT_FDCWD on Linux.
_EXCHANGE = 2  # RENAME_EXCHANGE on Linux, and RENAME_SWAP on macOS.
_UNSUPPORTED = (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP, errno.EXDEV)


def replaced_stores(location: Location) -> list[Path]:
    """Return the folders that restores have left beside this store. Each may hold its text."""
    folder = location.folder
    if folder is None:
        return []
    prefix = folder.name + _REPLACED
    try:
        siblings = sorted(folder.parent.iterdir())
        return [path for path in siblings if path.name.startswith(prefix) and path.is_dir()]
    except OSError:
        return []


def is_replaced_by(uri: str, location: Location) -> bool:
    """Tell whether `uri` names a folder that a restore of this store kept, or once kept."""
    return uri.startswith(location.uri + _REPLACED)


def is_unfinished(folder: Path) -> bool:
    """Tell whether a folder is the half-built store of a restore that was killed."""
    return _REPLACED in folder.name and (folder / _UNFINISHED).exists()


def check_replaceable(store: Store) -> Path:
    """Return the store's folder, or raise if it cannot or must not be swapped for another."""
    folder = store.location.require_folder("Restoring")
    store.require_own_or_empty()
    remedy = "Restore into a new folder with --store."
    is_in_locked_folder = folder.exists() and not os.access(folder.parent, os.W_OK)
    if os.path.ismount(folder) or is_in_locked_folder:
        raise RefusedError(f"The folder {folder} cannot be renamed, as restoring needs.", remedy)
    return folder


def replace_store(store: Store, stamp: str, fill: Callable[[Path], None]) -> Path | None:
    """Swap in the folder that `fill` fills, and return where the old one is, if it held anything.

    The caller holds the lease. Memories that the agent keeps in its own form cannot be part of the
    swap. They are changed after it, once the old folder has a copy of them as they were.
    """
    location = store.location
    folder = location.require_folder("Restoring")
    with writing(f"beside {folder}"):
        _drop_unfinished(location)
        (folder / _UNFINISHED).unlink(missing_ok=True)
        other = _unused_name(folder, stamp)
        try:
            other.mkdir()
            (other / _UNFINISHED).touch()
            shutil.copymode(folder, other)
            fill(other)
            memories = _take_out_memories(other) if store.has_external_memories else None
            _carry_over(folder, other)
            for path in (*other.rglob("*"), other):
                sync(path)
            _exchange(folder, other)
        finally:
            _drop_unfinished(location)
        sync(folder.parent)
        (folder / _UNFINISHED).unlink()
        if memories is not None:
            _replace_external_memories(store, memories, old_folder=other)
        with suppress(OSError):
            (other / LOCK_FILE).unlink()
            other.rmdir()
    return other if other.exists() else None


def _unused_name(folder: Path, stamp: str) -> Path:
    name = f"{folder.name}{_REPLACED}{stamp}"
    path = folder.with_name(name)
    number = 1
    while os.path.lexists(path):
        number += 1
        path = folder.with_name(f"{name}-{number}")
    return path


def _drop_unfinished(location: Location) -> None:
    """Remove new folders that never became the store. They hold nothing but a backup's rows."""
    for path in replaced_stores(location):
        if is_unfinished(path):
            shutil.rmtree(path, ignore_errors=True)


def _carry_over(old: Path, new: Path) -> None:
    """Copy what others put in the folder, and link the very lock file that is being held."""
    for entry in old.iterdir():
        target = new / entry.name
        if entry.name == LOCK_FILE:
            target.unlink(missing_ok=True)
            with suppress(OSError):
                target.hardlink_to(entry)
        elif entry.suffix != ".lance" and not entry.name.startswith("memdeck"):
            if entry.is_dir() and not entry.is_symlink():
                shutil.copytree(entry, target, symlinks=True)
            else:
                shutil.copy2(entry, target, follow_symlinks=False)


def _take_out_memories(folder: Path) -> pa.Table:
    """Remove the memories table from a new store's folder, and return its rows."""
    table = Store(str(folder)).table(MEMORIES)
    rows = table.snapshot().read_all()
    shutil.rmtree(table.uri)
    return rows


def _replace_external_memories(store: Store, rows: pa.Table, old_folder: Path) -> None:
    table = store.for_user(DEFAULT_USER).table(MEMORIES)
    old_rows = table.snapshot().read_all()
    write_table(old_folder, MEMORIES.name, TableDump(old_rows))
    for path in (*old_folder.rglob("*"), old_folder):
        sync(path)
    table.append(rows)
    table.delete(set(old_rows["id"].to_pylist()) - set(rows["id"].to_pylist()))


def _exchange(folder: Path, other: Path) -> None:
    if _exchange_at_once(folder, other):
        return
    # A kill between the first two renames leaves the store missing, but whole under `aside`.
    aside = other.with_name(f"{other.name}-old")
    folder.rename(aside)
    try:
        other.rename(folder)
    except OSError:
        aside.rename(folder)
        raise
    aside.rename(other)


def _exchange_at_once(first: Path, second: Path) -> bool:
    """Swap two names in one step, or return False if the system or file system cannot."""
    if sys.platform == "win32":
        return False
    libc = ctypes.CDLL(None, use_errno=True)
    one = os.fsencode(first)
    two = os.fsencode(second)
    if hasattr(libc, "renameat2"):
        failed = libc.renameat2(_CURRENT_FOLDER, one, _CURRENT_FOLDER, two, _EXCHANGE)
    elif hasattr(libc, "renamex_np"):
        failed = libc.renamex_np(one, two, _EXCHANGE)
    else:
        return False
    code = ctypes.get_errno()
    if failed and code not in _UNSUPPORTED:
        raise OSError(code, os.strerror(code))
    return not failed

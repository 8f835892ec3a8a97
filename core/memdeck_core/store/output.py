"""Writing a file outside the store, so that it appears whole or not at all."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store.location import Location, require_local

_SQLITE_HEADER = b"SQLite format 3\0"


def check_output(path: Path, store: Location | None = None) -> Path:
    """Return the real path behind `path`, or raise if a file cannot or must not go there."""
    target = Path(os.path.realpath(require_local(path)))
    try:
        is_in_store = store and store.folder and target.is_relative_to(store.folder)
        if is_in_store or any(map(_is_table, target.parents)):
            raise RefusedError(f"{path} lies inside a store.", "Choose a place outside it.")
        if not target.parent.is_dir():
            raise BadInputError(f"There is no folder {target.parent}.", "Create it first.")
        if target.exists() and not target.is_file():
            raise BadInputError(f"{path} is a folder or a device.", "Give the name of a file.")
        if not os.access(target.parent, os.W_OK):
            raise BadInputError(f"You may not write in {target.parent}.", "Choose another folder.")
        if first_bytes(target, len(_SQLITE_HEADER)) == _SQLITE_HEADER:
            raise RefusedError(f"{path} is a database.", "Choose another name.")
    except OSError as error:
        raise _cannot_write(path, error) from error
    return target


def first_bytes(path: Path, count: int) -> bytes:
    """Return the first `count` bytes of a file, or nothing if there is no such file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


@contextmanager
def atomic_write(
    path: Path, store: Location | None = None, verify: Callable[[Path], object] | None = None
) -> Iterator[BinaryIO]:
    """Open a file that takes the name `path` only once it is complete, on disk and verified.

    `verify` is given the finished draft, and may raise. A path inside `store` is refused. Only
    its owner may read the file, as memories can hold secrets.
    """
    target = check_output(path, store)
    try:
        handle, name = tempfile.mkstemp(".partial", f".{target.name[:40]}.", target.parent)
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                yield file
                file.flush()
                os.fsync(handle)
            if verify:
                verify(draft)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise _cannot_write(path, error) from error
    sync(target.parent)


def write_cache(path: Path, content: bytes) -> None:
    """Replace a file that has a checksum and can be made again, so that it need not be flushed.

    A failure is ignored, as a full or read-only disk then costs only time.
    """
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        handle, name = tempfile.mkstemp(".partial", dir=path.parent)
        draft = Path(name)
        try:
            with os.fdopen(handle, "wb") as file:
                file.write(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, where the system can."""
    with suppress(OSError):
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _is_table(folder: Path) -> bool:
    return folder.suffix == ".lance" and (folder / "_versions").is_dir()


def _cannot_write(path: Path, error: OSError) -> StoreError:
    return StoreError(
        f"Could not write {path}: {error.strerror or error}.",
        "Check the free space and the folder's permissions, then try again.",
    )

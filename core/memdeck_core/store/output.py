"""Files that memdeck writes outside the store: exports, archives and backups."""

import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store.location import Location, require_local

_SQLITE = b"SQLite format 3\0"


def check_output(path: Path, store: Location | None = None) -> Path:
    """The real path behind `path`, unless a file cannot or must not be written there."""
    target = Path(os.path.realpath(require_local(path)))
    try:
        in_a_table = any((f / "_versions").is_dir() for f in target.parents if f.suffix == ".lance")
        if in_a_table or (store and store.folder and target.is_relative_to(store.folder)):
            raise RefusedError(f"{path} lies inside a store.", "Choose a place outside it.")
        if not target.parent.is_dir():
            raise BadInputError(f"There is no folder {target.parent}.", "Create it first.")
        if target.exists() and not target.is_file():
            raise BadInputError(f"{path} is a folder or a device.", "Give the name of a file.")
        if not os.access(target.parent, os.W_OK):
            raise BadInputError(f"You may not write in {target.parent}.", "Choose another folder.")
        if first_bytes(target, len(_SQLITE)) == _SQLITE:
            raise RefusedError(f"{path} is a database.", "Choose another name.")
    except OSError as error:
        raise _cannot_write(path, error) from error
    return target


def first_bytes(path: Path, count: int) -> bytes:
    """How the file begins; nothing if there is no such file."""
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


@contextmanager
def whole_file(
    path: Path, store: Location | None = None, verify: Callable[[Path], object] | None = None
) -> Iterator[BinaryIO]:
    """A file that takes the name `path` only once it is complete, on disk and verified.

    Only its owner may read it, as memories can hold secrets.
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


def sync(path: Path) -> None:
    """Flush a file, or a folder's list of names, where the system can."""
    with suppress(OSError):
        handle = os.open(path, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


def _cannot_write(path: Path, error: OSError) -> StoreError:
    return StoreError(
        f"Could not write {path}: {error.strerror or error}.",
        "Check the free space and the folder's permissions, then try again.",
    )

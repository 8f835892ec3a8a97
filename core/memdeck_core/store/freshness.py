"""Telling that a snapshot is still the latest, without opening its table."""

from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.table import Table

_NEWEST_FIRST_BASE = 2**64 - 1


def fingerprint(table: Table, snapshot: Snapshot) -> tuple[int, ...] | None:
    """The same for as long as nothing is committed. None if it is stale, or cannot be told.

    A folder's time can be too coarse to show a commit, so the next manifest is looked for too.
    """
    if table.location.folder is None:
        return None
    versions = table.location.folder / f"{table.name}.lance" / "_versions"
    try:
        found = versions.stat()
    except OSError:
        return None if snapshot.exists else ()
    following = snapshot.version + 1
    names = (f"{following}.manifest", f"{_NEWEST_FIRST_BASE - following}.manifest")
    if any((versions / name).exists() for name in names):
        return None
    return found.st_ino, found.st_mtime_ns

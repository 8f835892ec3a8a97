"""Telling that a table has had no commit, without opening it."""

from pathlib import Path

from memdeck_core.store.damage import manifest_names
from memdeck_core.store.location import Location


def fingerprint(location: Location, table: str, version: int) -> object:
    """The same for as long as `version` is the latest. None if it is not, or that is unknown.

    A folder's time can be too coarse to show a commit, so the next manifest is looked for too.
    """
    if location.folder is None:
        return None
    versions = Path(location.folder, f"{table}.lance", "_versions")
    if any(_state(versions / name) for name in manifest_names(version + 1)):
        return None
    own = [_state(versions / name) for name in manifest_names(version)]
    return (_state(versions), own) if any(own) else None


def _state(path: Path) -> tuple[int, ...] | None:
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns

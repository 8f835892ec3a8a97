"""Telling that a table has had no commit, without opening it."""

import os

from memdeck_core.store.damage import manifest_names
from memdeck_core.store.location import Location


def fingerprint(location: Location, table: str, version: int) -> object:
    """The same for as long as `version` is the latest. None if it is not, or that is unknown.

    A folder's time can be too coarse to show a commit, so the next manifest is looked for too.
    """
    if location.folder is None:
        return None
    versions = f"{location.table_uri(table)}/_versions"
    if not version:
        return "absent" if _state(location.table_uri(table)) is None else None
    if any(_state(f"{versions}/{name}") for name in manifest_names(version + 1)):
        return None
    own = [_state(f"{versions}/{name}") for name in manifest_names(version)]
    return (_state(versions), own) if any(own) else None


def _state(path: str) -> tuple[int, ...] | None:
    try:
        found = os.stat(path)  # noqa: PTH116 - making paths took a fifth of a warm search
    except OSError:
        return None
    return found.st_ino, found.st_size, found.st_mtime_ns

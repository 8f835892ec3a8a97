"""Measuring how tables lie on disk. This opens two manifests a table, however many there are."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import lance

from memdeck_core.clock import DAY
from memdeck_core.errors import StoreError
from memdeck_core.store.location import LANCE_ERRORS, Location, commit_time, describe_error
from memdeck_core.store.maintenance.damage import Damage, manifests, open_last_good

CLEANUP_AGE_KEY = "lance.auto_cleanup.older_than"
CLEANUP_INTERVAL_KEY = "lance.auto_cleanup.interval"

_SPAN = re.compile(r"(\d+)\s*([a-zA-Z]+)")
_SECONDS_IN_A_DAY = 86_400
_SECONDS_BY_PREFIX = {
    "month": 2_630_016,
    "ms": 0,
    "M": 2_630_016,
    "y": 31_557_600,
    "w": 7 * _SECONDS_IN_A_DAY,
    "d": _SECONDS_IN_A_DAY,
    "h": 3600,
    "m": 60,
    "s": 1,
}
"""This gives Lance's units of time by how they begin. The first match counts."""


@dataclass(frozen=True)
class IndexLayout:
    """This describes one index of a table."""

    name: str
    kind: str
    columns: tuple[str, ...]
    rows: int
    """The index covers this many of the table's present rows."""

    def describe(self, table_rows: int) -> str:
        """Say in one line what the index is, and how much of the table it covers."""
        columns = ", ".join(self.columns)
        return f"{self.name} ({self.kind} on {columns}) covers {self.rows:,} of {table_rows:,} rows"


@dataclass(frozen=True)
class VersionHistory:
    """This says how far back a table's old versions go, and what they cost."""

    oldest: int
    """Every version that was made from this time on is still there."""
    newest: int
    keep_days: float | None
    """Commits remove versions of this age. It is None if they never do."""
    size: int
    """Only older versions use this many bytes."""

    @property
    def bytes_a_day(self) -> float | None:
        """Return what a day of history has cost so far, or None with less than a day to go by."""
        span = self.newest - self.oldest
        return self.size * DAY / span if span >= DAY else None


@dataclass(frozen=True)
class TableLayout:
    """This holds the measurements of one table. Sizes are in bytes."""

    name: str
    size: int
    versions: int
    rows: int = 0
    fragments: int = 0
    reclaimable: int = 0
    """Compacting and removing old versions would free about this much, or a little more."""
    indexes: tuple[IndexLayout, ...] = ()
    history: VersionHistory | None = None
    damage: str = ""


def layouts(location: Location) -> list[TableLayout]:
    """Measure every table in the store, whoever made it."""
    return [table_layout(location, name) for name in location.tables()]


def store_size(location: Location) -> int:
    """Return the bytes that all the tables take."""
    return sum(sum(_file_sizes(location, name).values()) for name in location.tables())


def table_layout(location: Location, name: str) -> TableLayout:
    """Measure one table. Damage is reported in the result, beside what could still be measured."""
    versions = manifests(location, name)
    try:
        # It is opened before the files are listed, so that a commit in between hides none of them.
        dataset, damage = open_last_good(location, name)
        sizes = _file_sizes(location, name)
        if dataset is None:
            return TableLayout(name, sum(sizes.values()), 0, damage="it has no version")
        return _measure(name, dataset, damage, versions, sizes)
    except StoreError as error:
        cause = error.cause.rstrip(".")
    except LANCE_ERRORS as error:
        cause = describe_error(error)
    size = sum(_file_sizes(location, name).values())
    return TableLayout(name, size, len(versions), damage=cause)


def index_layouts(dataset: lance.LanceDataset) -> tuple[IndexLayout, ...]:
    """Describe a table's indexes."""
    return tuple(
        IndexLayout(each.name, each.index_type, tuple(each.field_names), each.num_rows_indexed)
        for each in dataset.describe_indices()
    )


def _measure(
    name: str,
    dataset: lance.LanceDataset,
    damage: Damage,
    versions: dict[int, str],
    sizes: dict[str, int],
) -> TableLayout:
    fragments = [fragment.metadata for fragment in dataset.get_fragments()]
    used_bytes = sizes.get(f"_versions/{versions.get(dataset.version)}", 0)
    deleted_bytes = 0.0
    for fragment in fragments:
        actual_bytes = sum(sizes.get(f"data/{file.path}", 0) for file in fragment.files)
        expected_bytes = sum(file.file_size_bytes or 1 for file in fragment.files)
        if actual_bytes < expected_bytes:
            damage.fragments[fragment.id] = fragment.num_rows
        used_bytes += actual_bytes
        deleted_bytes += actual_bytes * fragment.num_deletions / max(1, fragment.physical_rows)
    indexes = dataset.describe_indices()
    index_folders = tuple(f"_indices/{each.uuid}/" for index in indexes for each in index.segments)
    used_bytes += sum(size for path, size in sizes.items() if path.startswith(index_folders))
    total_bytes = sum(sizes.values())
    superseded_bytes = total_bytes - used_bytes if len(versions) > 1 else 0
    return TableLayout(
        name=name,
        size=total_bytes,
        versions=len(versions),
        rows=sum(fragment.num_rows for fragment in fragments),
        fragments=len(fragments),
        reclaimable=superseded_bytes + int(deleted_bytes),
        indexes=index_layouts(dataset),
        history=VersionHistory(
            oldest=int(_oldest_time(dataset, versions)),
            newest=int(commit_time(dataset)),
            keep_days=_keep_days(dataset),
            size=superseded_bytes,
        ),
        damage=str(damage),
    )


def _oldest_time(dataset: lance.LanceDataset, versions: dict[int, str]) -> float:
    first = dataset.version
    while first - 1 in versions:  # A tag can keep one version from long before the rest.
        first -= 1
    for version in range(first, dataset.version):
        with suppress(*LANCE_ERRORS):
            return commit_time(dataset.checkout_version(version))
    return commit_time(dataset)


def _keep_days(dataset: lance.LanceDataset) -> float | None:
    """Read the age at which versions go. Lance spells it in parts, such as "1month 3h"."""
    config = dataset.config()
    if CLEANUP_AGE_KEY not in config or CLEANUP_INTERVAL_KEY not in config:
        return None
    spans = _SPAN.findall(config[CLEANUP_AGE_KEY])
    return sum(int(count) * _seconds_in(unit) for count, unit in spans) / _SECONDS_IN_A_DAY


def _seconds_in(unit: str) -> int:
    for prefix, seconds in _SECONDS_BY_PREFIX.items():
        if unit.startswith(prefix):
            return seconds
    return 0


def _file_sizes(location: Location, name: str) -> dict[str, int]:
    """Return the size of each of a table's files, by its path within the table."""
    if location.folder is not None:
        return dict(_walk(location.folder / f"{name}.lance", ""))
    with suppress(StoreError, *LANCE_ERRORS):
        dataset, _ = open_last_good(location, name)
        if dataset is not None:
            files = dataset.all_files().read_all().to_pydict()
            return dict(zip(files["path"], files["size_bytes"], strict=True))
    return {}


def _walk(folder: Path | str, prefix: str) -> Iterator[tuple[str, int]]:
    """Yield paths and sizes. Files can vanish meanwhile, since any commit may start a cleanup."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    yield from _walk(entry.path, f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry.stat().st_size

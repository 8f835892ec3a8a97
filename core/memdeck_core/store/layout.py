"""How a table lies on disk. It lists files and opens two manifests, however many there are."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import cast

import lance

from memdeck_core.clock import DAY
from memdeck_core.errors import StoreError
from memdeck_core.store.damage import Damage, manifests, open_last_good
from memdeck_core.store.failures import LANCE_ERRORS, describe
from memdeck_core.store.location import Location

_SPAN = re.compile(r"(\d+)\s*([a-zA-Z]+)")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_LONG_SPANS = {"M": 2_630_016, "month": 2_630_016, "y": 31_557_600}


@dataclass(frozen=True)
class IndexLayout:
    name: str
    kind: str
    columns: tuple[str, ...]
    rows: int
    """Of the table's present rows, those that it covers."""

    def describe(self, table_rows: int) -> str:
        columns = ", ".join(self.columns)
        return f"{self.name} ({self.kind} on {columns}) covers {self.rows:,} of {table_rows:,} rows"


@dataclass(frozen=True)
class History:
    oldest: int
    """When the oldest version was made from which every later one is still there."""
    newest: int
    keep_days: float | None
    """The age at which commits remove old versions. None if they never do."""
    size: int
    """The bytes that only older versions use."""

    @property
    def bytes_a_day(self) -> float | None:
        """What a day of history has cost so far. None with less than a day to go by."""
        span = self.newest - self.oldest
        return self.size * DAY / span if span >= DAY else None


@dataclass(frozen=True)
class TableLayout:
    name: str
    size: int
    versions: int
    rows: int = 0
    fragments: int = 0
    reclaimable: int = 0
    """About what compacting and removing old versions would free; joining files frees more."""
    indexes: tuple[IndexLayout, ...] = ()
    history: History | None = None
    damage: str = ""


def layouts(location: Location) -> list[TableLayout]:
    """Of every table in the store, whoever made it."""
    return [table_layout(location, name) for name in location.tables()]


def store_size(location: Location) -> int:
    """The bytes of every table."""
    return sum(sum(_file_sizes(location, name).values()) for name in location.tables())


def table_layout(location: Location, name: str) -> TableLayout:
    """Damage is reported in the result, beside whatever could still be measured."""
    versions = manifests(location, name)
    try:
        # Opened before the files are listed, so that a commit in between hides none of them.
        dataset, damage = open_last_good(location, name)
        files = _file_sizes(location, name)
        if dataset is None:
            return TableLayout(name, sum(files.values()), 0, damage="it has no version")
        return _measure(name, dataset, damage, versions, files)
    except (StoreError, *LANCE_ERRORS) as error:
        cause = error.cause.rstrip(".") if isinstance(error, StoreError) else describe(error)
        size = sum(_file_sizes(location, name).values())
        return TableLayout(name, size, len(versions), damage=cause)


def _measure(
    name: str,
    dataset: lance.LanceDataset,
    damage: Damage,
    versions: dict[int, str],
    files: dict[str, int],
) -> TableLayout:
    fragments = [fragment.metadata for fragment in dataset.get_fragments()]
    in_use = files.get(f"_versions/{versions.get(dataset.version)}", 0)
    deleted = 0.0
    for fragment in fragments:
        found = sum(files.get(f"data/{file.path}", 0) for file in fragment.files)
        if found < sum(file.file_size_bytes or 1 for file in fragment.files):
            damage.fragments[fragment.id] = fragment.num_rows
        in_use += found
        deleted += found * fragment.num_deletions / max(1, fragment.physical_rows)
    described = dataset.describe_indices()
    folders = tuple(f"_indices/{part.uuid}/" for index in described for part in index.segments)
    in_use += sum(size for path, size in files.items() if path.startswith(folders))
    size = sum(files.values())
    superseded = size - in_use if len(versions) > 1 else 0
    return TableLayout(
        name=name,
        size=size,
        versions=len(versions),
        rows=sum(fragment.num_rows for fragment in fragments),
        fragments=len(fragments),
        reclaimable=superseded + int(deleted),
        indexes=tuple(
            IndexLayout(i.name, i.index_type, tuple(i.field_names), i.num_rows_indexed)
            for i in described
        ),
        history=History(
            _oldest_time(dataset, versions), _time_of(dataset), _keep_days(dataset), superseded
        ),
        damage=str(damage),
    )


def _oldest_time(dataset: lance.LanceDataset, versions: dict[int, str]) -> int:
    first = dataset.version
    while first - 1 in versions:  # A tag can keep one version from long before the rest.
        first -= 1
    for version in range(first, dataset.version):
        with suppress(*LANCE_ERRORS):
            return _time_of(dataset.checkout_version(version))
    return _time_of(dataset)


def _time_of(dataset: lance.LanceDataset) -> int:
    return int(cast(datetime, dataset.get_version()["timestamp"]).timestamp() * 1000)


def _keep_days(dataset: lance.LanceDataset) -> float | None:
    """Lance spells the age in parts, such as "14days" or "1month 3h"."""
    config = dataset.config()
    age = config.get("lance.auto_cleanup.older_than")
    if age is None or "lance.auto_cleanup.interval" not in config:
        return None
    seconds = 0
    for count, unit in _SPAN.findall(age):
        long = (length for prefix, length in _LONG_SPANS.items() if unit.startswith(prefix))
        seconds += int(count) * next(long, 0 if unit == "ms" else _SECONDS.get(unit[0], 0))
    return seconds / _SECONDS["d"]


def _file_sizes(location: Location, name: str) -> dict[str, int]:
    """By path within the table."""
    if location.folder is not None:
        return dict(_walk(location.folder / f"{name}.lance", ""))
    with suppress(StoreError, *LANCE_ERRORS):
        if (dataset := open_last_good(location, name)[0]) is not None:
            files = dataset.all_files().read_all()
            return dict(
                zip(files["path"].to_pylist(), files["size_bytes"].to_pylist(), strict=True)
            )
    return {}


def _walk(folder: Path | str, prefix: str) -> Iterator[tuple[str, int]]:
    """Files can vanish meanwhile, since any commit may start a cleanup."""
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(OSError):
                if entry.is_dir(follow_symlinks=False):
                    yield from _walk(entry.path, f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry.stat().st_size

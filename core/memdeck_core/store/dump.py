"""Every table of a store as it was at one moment, and making a table again from that."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa

from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.progress import Progress
from memdeck_core.store.damage import open_last_good
from memdeck_core.store.equality import same_rows
from memdeck_core.store.failures import LANCE_ERRORS, describe, writing
from memdeck_core.store.inflight import rows_in_flight
from memdeck_core.store.lease import LEASE_TABLE
from memdeck_core.store.location import Location
from memdeck_core.store.tables.plugin import MEMORIES, TASKS

PLUGIN_STORAGE_VERSION = "2.0"

_UPDATED_BY_THE_PLUGIN = {spec.name: spec.key for spec in (MEMORIES, TASKS)}
_TRIES_FOR_STILLNESS, _TRIES = 3, 100


@dataclass(frozen=True)
class TableDump:
    """Live rows only: no old version, no deleted row and no index."""

    rows: pa.Table
    config: dict[str, str] = field(default_factory=dict)
    """Lance's settings for the table, such as how long it keeps history."""
    storage_version: str = PLUGIN_STORAGE_VERSION


Dump = dict[str, TableDump]
"""By the table's name on disk."""


def dump_store(location: Location, progress: Progress) -> Dump:
    """Takes no lock and writes nothing."""
    pinned = _pin(location)
    dump = {}
    # The plugin's come first, while the deletes just before their versions are still recent.
    for done, name in enumerate(sorted(pinned, key=lambda n: n not in _UPDATED_BY_THE_PLUGIN)):
        progress("Reading the store", done, len(pinned))
        dataset, key = pinned[name], _UPDATED_BY_THE_PLUGIN.get(name)
        try:
            late = [rows_in_flight(dataset, key, progress)] if key else []
            rows = pa.concat_tables([dataset.to_table(), *late]).combine_chunks()
        except LANCE_ERRORS as error:
            raise _unreadable(name, describe(error)) from error
        rows = rows.replace_schema_metadata(dataset.schema.metadata)
        dump[name] = TableDump(rows, dataset.config(), dataset.data_storage_version)
    return dict(sorted(dump.items()))


def write_table(folder: Path, name: str, table: TableDump) -> None:
    """Create the table in a folder that nobody else uses yet, and check that it reads back."""
    uri = Location(str(folder)).table_uri(name)
    version: Any = table.storage_version
    with writing(f"the table {name}"):
        dataset = lance.write_dataset(table.rows, uri, data_storage_version=version)
        if table.config:
            dataset.update_config(dict(table.config))
        if not same_rows(table.rows, lance.dataset(uri).to_table()):
            raise OSError("it did not read back as it was written")


def _pin(location: Location) -> dict[str, lance.LanceDataset]:
    """One version of each table, such as a crash at some instant could have left.

    Opening them twice shows whether any moved meanwhile. Appends to different tables do not
    depend on each other, so in a store that is never still, a still journal is enough.
    """
    pinned = _open_all(location)
    for tries in range(1, _TRIES):
        before, pinned = _versions(pinned), _open_all(location)
        moved = {name for name, _ in before ^ _versions(pinned)}
        if not moved or (tries >= _TRIES_FOR_STILLNESS and not any("journal" in n for n in moved)):
            return pinned
    raise RefusedError("Another memdeck keeps changing this store.", "Try again when it is done.")


def _versions(datasets: dict[str, lance.LanceDataset]) -> set[tuple[str, int]]:
    return {(name, dataset.version) for name, dataset in datasets.items()}


def _open_all(location: Location) -> dict[str, lance.LanceDataset]:
    datasets = {}
    for name in location.tables():
        if name != LEASE_TABLE:
            dataset, damage = open_last_good(location, name)
            if damage:
                raise _unreadable(name, str(damage))
            if dataset is not None:
                datasets[name] = dataset
    return datasets


def _unreadable(name: str, cause: str) -> StoreError:
    return StoreError(
        f"The table {name} cannot be read whole: {cause}.",
        "Run `memdeck repair` first; `memdeck export` saves the memories that can be read.",
    )

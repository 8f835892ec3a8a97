"""Reading every table of a store as it was at one moment, and making a table again from that.

An agent may update a row by a delete and then an append. Between the two, nothing tells the
delete from one that is meant to last. So after a recent delete, a dump waits for the append.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
from lance import LanceOperation

from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import conform, is_in, same_rows
from memdeck_core.store.lease import LEASE_TABLE
from memdeck_core.store.location import (
    LANCE_ERRORS,
    STORAGE_VERSION,
    Location,
    commit_time,
    describe_error,
    writing,
)
from memdeck_core.store.maintenance.damage import open_last_good
from memdeck_core.store.scan import ADDRESS, scan
from memdeck_core.store.store import Store
from memdeck_core.store.table import OWN_DELETE
from memdeck_core.store.tables.common import MEMORIES, TASKS
from memdeck_core.store.tables.spec import DEFAULT_USER

GRACE_SECONDS = 10.0
"""The append of an update is expected for this long after its delete."""

_POLL_SECONDS = 0.05
_KEYS_OF_UPDATED_TABLES = {spec.name: spec.key for spec in (MEMORIES, TASKS)}
_ATTEMPTS_FOR_ALL_TABLES = 3
_ATTEMPTS = 100


@dataclass(frozen=True)
class TableDump:
    """This holds a table's live rows, with no old version, deleted row or index."""

    rows: pa.Table
    config: dict[str, str] = field(default_factory=dict)
    """These are Lance's settings for the table, such as how long it keeps history."""
    storage_version: str = STORAGE_VERSION


Dump = dict[str, TableDump]
"""A dump has each table under its name on disk."""


def dump_store(store: Store, progress: Progress) -> Dump:
    """Read every table of every user. This takes no lock and writes nothing."""
    datasets = _open_at_one_moment(store.location)
    dump = {}
    # The agent's tables come first, while the deletes just before their versions are still recent.
    names = sorted(datasets, key=lambda name: name not in _KEYS_OF_UPDATED_TABLES)
    for done, name in enumerate(names):
        progress("Reading the store", done, len(names))
        try:
            dump[name] = _dump_table(name, datasets[name], progress)
        except LANCE_ERRORS as error:
            raise _unreadable(name, describe_error(error)) from error
    if store.has_external_memories:
        memories = store.for_user(DEFAULT_USER).snapshot(MEMORIES)
        dump[MEMORIES.name] = TableDump(memories.read_all())
    return dict(sorted(dump.items()))


def write_table(folder: Path, name: str, table: TableDump) -> None:
    """Create a table in a folder that nobody else uses yet, and check that it reads back."""
    uri = Location(str(folder)).table_uri(name)
    version: Any = table.storage_version
    with writing(f"the table {name}"):
        dataset = lance.write_dataset(table.rows, uri, data_storage_version=version)
        if table.config:
            dataset.update_config(dict(table.config))
        if not same_rows(table.rows, lance.dataset(uri).to_table()):
            raise OSError("it did not read back as it was written")


def _open_at_one_moment(location: Location) -> dict[str, lance.LanceDataset]:
    """Open one version of each table, such as a crash at some instant could have left.

    Opening them twice shows whether any changed meanwhile. Appends to different tables do not
    depend on each other, so in a store that is never still, a still journal is enough.
    """
    datasets = _open_all(location)
    for attempt in range(1, _ATTEMPTS):
        versions_before = _versions(datasets)
        datasets = _open_all(location)
        changed = {name for name, _ in versions_before ^ _versions(datasets)}
        if attempt >= _ATTEMPTS_FOR_ALL_TABLES:
            changed = {name for name in changed if "journal" in name}
        if not changed:
            return datasets
    raise RefusedError("Another memdeck keeps changing this store.", "Try again when it is done.")


def _open_all(location: Location) -> dict[str, lance.LanceDataset]:
    datasets = {}
    for name in location.tables():
        if name == LEASE_TABLE:
            continue
        dataset, damage = open_last_good(location, name)
        if damage:
            raise _unreadable(name, str(damage))
        if dataset is not None:
            datasets[name] = dataset
    return datasets


def _versions(datasets: dict[str, lance.LanceDataset]) -> set[tuple[str, int]]:
    return {(name, dataset.version) for name, dataset in datasets.items()}


def _unreadable(name: str, cause: str) -> StoreError:
    return StoreError(
        f"The table {name} cannot be read whole: {cause}.",
        "Run `memdeck repair` first; `memdeck export` saves the memories that can be read.",
    )


def _dump_table(name: str, dataset: lance.LanceDataset, progress: Progress) -> TableDump:
    key = _KEYS_OF_UPDATED_TABLES.get(name)
    late_rows = _wait_for_updates(dataset, key, progress) if key else []
    rows = pa.concat_tables([dataset.to_table(), *late_rows]).combine_chunks()
    rows = rows.replace_schema_metadata(dataset.schema.metadata)
    return TableDump(rows, dataset.config(), dataset.data_storage_version)


def _wait_for_updates(dataset: lance.LanceDataset, key: str, progress: Progress) -> list[pa.Table]:
    """Return the rows of the updates that this version caught between delete and append."""
    awaited = _recently_deleted(dataset, key)
    batches = []
    current = dataset
    while awaited:
        progress("Waiting for the agent to finish an update", 0, 0)
        is_last_look = time.time() > max(awaited.values()) + GRACE_SECONDS
        latest_version = dataset.latest_version
        while awaited and current.version < latest_version:
            previous = current
            current = dataset.checkout_version(previous.version + 1)
            added = _added_rows(previous, current)
            returned = added.filter(is_in(added[key], awaited))
            batches.append(conform(returned, dataset.schema, {}))
            for value in returned[key].to_pylist():
                awaited.pop(value, None)
        if is_last_look:
            break
        time.sleep(_POLL_SECONDS)
    return batches


def _recently_deleted(dataset: lance.LanceDataset, key: str) -> dict[str, float]:
    """Return the keys that another writer has just deleted, each with its time in seconds."""
    now = time.time()
    times: dict[str, float] = {}
    for before, after in _commits_newest_first(dataset):
        committed = commit_time(after) / 1000
        if abs(now - committed) > GRACE_SECONDS:
            break
        transaction = after.read_transaction(after.version)
        operation = transaction.operation if transaction else None
        if not isinstance(operation, LanceOperation.Delete) or operation.predicate == OWN_DELETE:
            continue
        shrunk_ids = [fragment.id for fragment in operation.updated_fragments]
        touched_ids = [*shrunk_ids, *operation.deleted_fragment_ids]
        for value in _keys_in(before, key, touched_ids) - _keys_in(after, key, shrunk_ids):
            times.setdefault(value, committed)
    if times:
        for value in dataset.to_table(columns=[key])[key].to_pylist():
            times.pop(value, None)  # Its append has already come.
    return times


def _commits_newest_first(
    dataset: lance.LanceDataset,
) -> Iterator[tuple[lance.LanceDataset, lance.LanceDataset]]:
    """Yield the versions before and after each commit, as far back as history goes."""
    after = dataset
    while after.version > 1:
        try:
            before = after.checkout_version(after.version - 1)
        except (OSError, ValueError):
            return
        yield before, after
        after = before


def _keys_in(dataset: lance.LanceDataset, key: str, fragment_ids: Sequence[int]) -> set[str]:
    fragments = [each for each in map(dataset.get_fragment, fragment_ids) if each is not None]
    return set(scan(dataset, [key], fragments)[key].drop_null().to_pylist())


def _added_rows(before: lance.LanceDataset, after: lance.LanceDataset) -> pa.Table:
    old_ids = {fragment.fragment_id for fragment in before.get_fragments()}
    added = [fragment for fragment in after.get_fragments() if fragment.fragment_id not in old_ids]
    return scan(after, after.schema.names, added).drop_columns(ADDRESS)

"""One Lance table: finding its latest version, and the commits that change it."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from concurrent.futures import Future
from contextlib import AbstractContextManager, suppress
from pathlib import Path
from typing import Generic, TypeVar

import lance
import pyarrow as pa
from lance.fragment import write_fragments

from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.store.arrow import Rows, as_table, conform, widest
from memdeck_core.store.location import (
    LANCE_ERRORS,
    STORAGE_VERSION,
    Location,
    file_state,
    is_conflict,
    writing,
)
from memdeck_core.store.maintenance.damage import manifest_names, open_last_good
from memdeck_core.store.scan import ADDRESS
from memdeck_core.store.small_files import SmallFiles, SummaryPlace
from memdeck_core.store.snapshot import EmptySnapshot, LanceSnapshot, Snapshot, TableCache
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import FORMAT_KEY, FORMAT_VERSION, USER_KEY, VECTOR, TableSpec

T = TypeVar("T")

WriteGuard = Callable[[], AbstractContextManager[None]]
"""A guard holds the store's lease for a block, or raises if the store may not be written."""

OWN_DELETE = "memdeck"
"""memdeck's deletes record this in place of a filter, which tells them from other writers'."""

_COMMIT_ATTEMPTS = 30
_SHARED_HISTORY_SECONDS = 14 * 86_400
_OWN_HISTORY_SECONDS = 3600
_SMALL_FRAGMENT_ROWS = 1024
_MOST_SMALL_FRAGMENTS = 48


class Table:
    """Each write to a table is one commit under the store's lease, so it is whole or absent."""

    def __init__(
        self,
        spec: TableSpec,
        name: str,
        location: Location,
        user: str,
        write_guard: WriteGuard,
        summary: Path | None = None,
    ) -> None:
        """`summary` is where to keep a summary of the table's small files, if anywhere."""
        self.spec = spec
        self.name = name
        """This is the name on disk, which has a prefix for any user but the default one."""
        self.location = location
        self.uri = location.table_uri(name)
        self.last_seen: Snapshot | None = None
        self._write_guard = write_guard
        self._user = user
        place = SummaryPlace(summary, Path(self.uri), spec.key) if summary else None
        self._cache = TableCache(small_files=SmallFiles(place))
        self._identity: object = None
        self._fingerprint: object = None
        self._lock = threading.Lock()
        self._writer = GroupWriter(write_guard, self._append_batches)

    def snapshot(self) -> Snapshot:
        """Return the latest version. It is the same object until there has been a commit."""
        with self._lock:
            last = self.last_seen
            # The fingerprint is taken before opening, and kept only if the version is the same.
            fingerprint = self._fingerprint_at(last.version) if last else None
            if last and fingerprint and fingerprint == self._fingerprint:
                return last
            latest = self._open_latest()
            self._fingerprint = fingerprint if latest is last else None
            self.last_seen = latest
            return latest

    def open(self) -> lance.LanceDataset:
        """Return a new handle on the latest version, for the writes of this package."""
        return self.location.open(self.name)

    def create(self, vector_width: int | None = None) -> None:
        """Create the table, empty, unless it exists. Only a memories table needs the width."""
        self.commit(lambda: self._open_or_create(vector_width))

    def append(self, rows: Rows) -> None:
        """Add rows, and return once they are committed. Concurrent callers share a commit."""
        if len(rows):
            self._writer.write(as_table(self.spec, rows))

    def delete(self, keys: Collection[str]) -> None:
        """Remove every row that has one of these keys."""
        self.rewrite(keys, lambda rows: rows.slice(0, 0), columns=[self.spec.key])

    def rewrite(
        self,
        values: Collection[str],
        change: Callable[[pa.Table], pa.Table],
        *,
        by: str | None = None,
        columns: list[str] | None = None,
    ) -> None:
        """Replace the rows whose key (or column `by`) is among `values` with `change(rows)`.

        `change` gets the rows as stored, and is called again if another writer gets in first.
        Rows are removed by address: Lance would keep a filter, and any text in it, on disk.
        """

        def attempt() -> None:
            snapshot = self._undamaged_snapshot()
            if not isinstance(snapshot, LanceSnapshot):
                return
            rows = snapshot.select_with_addresses(by or self.spec.key, values, columns)
            if not rows.num_rows:
                return
            old_rows = rows.drop_columns(ADDRESS)
            new_rows = change(old_rows)
            if not new_rows.equals(old_rows):
                self._replace_rows(snapshot.dataset, rows[ADDRESS].to_pylist(), new_rows)

        self.commit(attempt)

    def is_fragmented(self) -> bool:
        """Tell whether the table has so many small fragments that they should be joined."""
        snapshot = self.snapshot()
        return isinstance(snapshot, LanceSnapshot) and _is_fragmented(snapshot.dataset)

    def join_small_fragments(self) -> None:
        """Join the small fragments. For memdeck's own tables, appends do this by themselves."""
        self.commit(lambda: _join_small_fragments(self.open()))

    def commit(self, attempt: Callable[[], T]) -> T:
        """Run a write under the lease, and repeat it while other writers get in first."""
        import tenacity  # Only writes need it, and the first frame waits for this module.

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(is_conflict),
            stop=tenacity.stop_after_attempt(_COMMIT_ATTEMPTS),
            wait=tenacity.wait_random_exponential(multiplier=0.01, max=0.2),
            reraise=True,
        )
        with self._write_guard(), writing(f"the table {self.name}"):
            return retrying(attempt)

    def _open_latest(self) -> Snapshot:
        """Open the table, and return a new snapshot unless the last one is still the latest."""
        last = self.last_seen
        expected = last is not None and last.exists
        dataset, damage = open_last_good(self.location, self.name, expected=expected)
        # A restored table can be at the same version number as the one that it replaced.
        identity = None if dataset is None else (dataset.get_version(), len(damage.manifests))
        if last is not None and identity == self._identity:
            return last
        snapshot: Snapshot
        if dataset is None:
            snapshot = EmptySnapshot(self.spec)
        else:
            snapshot = LanceSnapshot(self.spec, dataset, self._cache, damage)
            _require_known_format(snapshot)
        self._identity = identity
        return snapshot

    def _fingerprint_at(self, version: int) -> object:
        """Return a value that stays the same while `version` is the latest, without opening it.

        The value is None if there is a later version, or if that is unknown. A folder's time can
        be too coarse to show a commit, so the next manifest is looked for too.
        """
        if self.location.folder is None:
            return None
        if not version:
            return "absent" if file_state(self.uri) is None else None
        folder = f"{self.uri}/_versions"
        if any(file_state(f"{folder}/{name}") for name in manifest_names(version + 1)):
            return None
        manifests = [file_state(f"{folder}/{name}") for name in manifest_names(version)]
        return (file_state(folder), manifests) if any(manifests) else None

    def _undamaged_snapshot(self) -> Snapshot:
        snapshot = self.snapshot()
        if snapshot.damage:
            raise damage_error(snapshot)
        return snapshot

    def _open_or_create(self, vector_width: int | None) -> lance.LanceDataset:
        if self._undamaged_snapshot().exists:
            return self.open()
        schema = self.spec.schema
        if self.spec is MEMORIES:
            vectors = pa.field(VECTOR, pa.list_(pa.float32(), vector_width))
            schema = schema.set(schema.get_field_index(VECTOR), vectors)
        if self.name.startswith("memdeck_"):
            schema = schema.with_metadata({FORMAT_KEY: str(FORMAT_VERSION), USER_KEY: self._user})
        history = _OWN_HISTORY_SECONDS if self.spec.is_own else _SHARED_HISTORY_SECONDS
        return lance.write_dataset(
            schema.empty_table(),
            self.uri,
            data_storage_version=STORAGE_VERSION,
            auto_cleanup_options={"interval": 20, "older_than_seconds": history},
            **self.location.access,
        )

    def _append_batches(self, batches: list[pa.Table]) -> None:
        def attempt() -> lance.LanceDataset:
            vector_width = widest(batches[0][VECTOR]) if self.spec is MEMORIES else None
            dataset = self._open_or_create(vector_width)
            if self.spec.is_own:
                _add_missing_columns(dataset, batches)
            rows = [conform(batch, dataset.schema, self.spec.defaults) for batch in batches]
            return lance.write_dataset(pa.concat_tables(rows), dataset, mode="append")

        dataset = self.commit(attempt)
        if self.spec.is_own and _is_fragmented(dataset):
            with suppress(*LANCE_ERRORS):  # The rows are in; a later append tidies up instead.
                _join_small_fragments(dataset)

    def _replace_rows(
        self, dataset: lance.LanceDataset, addresses: list[int], new_rows: pa.Table
    ) -> None:
        """Remove the rows at these addresses and add the new ones, in one commit."""
        offsets_by_fragment = defaultdict(list)
        for address in addresses:
            offsets_by_fragment[address >> 32].append(address & 0xFFFFFFFF)
        shrunk = []
        emptied_ids = []
        for fragment_id, offsets in offsets_by_fragment.items():
            fragment = dataset.get_fragment(fragment_id)
            assert fragment is not None
            remainder = fragment.delete_rows(offsets)
            if remainder is None:
                emptied_ids.append(fragment_id)
            else:
                shrunk.append(remainder)
        operation: lance.LanceOperation.BaseOperation
        if new_rows.num_rows:
            added = write_fragments(conform(new_rows, dataset.schema, self.spec.defaults), dataset)
            operation = lance.LanceOperation.Update(emptied_ids, shrunk, added)
        else:
            operation = lance.LanceOperation.Delete(shrunk, emptied_ids, OWN_DELETE)
        lance.LanceDataset.commit(self.open(), operation, read_version=dataset.version)


class GroupWriter(Generic[T]):
    """This writer groups concurrent writes into few commits.

    Whoever gets the lease commits all the rows that queued up while they waited for it.
    """

    def __init__(self, lease: WriteGuard, commit: Callable[[list[T]], None]) -> None:
        self._lease = lease
        self._commit = commit
        self._queue: dict[Future[None], T] = {}
        self._lock = threading.Lock()

    def write(self, rows: T) -> None:
        """Return once the rows are committed, or raise what kept them out."""
        receipt: Future[None] = Future()
        with self._lock:
            self._queue[receipt] = rows
        try:
            with self._lease():
                if not receipt.done():
                    self._flush(self._take_queue())
        except BaseException:
            with self._lock:
                was_still_queued = self._queue.pop(receipt, None) is not None
            if was_still_queued:  # Otherwise a commit has the rows, and the receipt will tell.
                raise
        receipt.result()

    def _take_queue(self) -> dict[Future[None], T]:
        with self._lock:
            group = self._queue
            self._queue = {}
        return group

    def _flush(self, group: dict[Future[None], T]) -> None:
        """Commit a group. If some caller's rows are refused, commit each caller's separately."""
        try:
            self._commit(list(group.values()))
        except BaseException as error:  # noqa: BLE001  (each waiting caller raises it)
            retry_singly = isinstance(error, BadInputError) and len(group) > 1
            for receipt, rows in group.items():
                if retry_singly:
                    self._flush({receipt: rows})
                else:
                    receipt.set_exception(error)
        else:
            for receipt in group:
                receipt.set_result(None)


def damage_error(snapshot: Snapshot) -> StoreError:
    """Return the error that reports a snapshot's damage."""
    return StoreError(
        f"The table {snapshot.spec.name} is damaged: {snapshot.damage}. "
        "The store is read-only, and shows what can still be read.",
        "Run `memdeck repair`.",
    )


def _require_known_format(snapshot: Snapshot) -> None:
    version = (snapshot.schema.metadata or {}).get(FORMAT_KEY, b"0")
    if not version.isdigit() or int(version) > FORMAT_VERSION:
        raise StoreError(
            f"The table {snapshot.spec.name} was written by a newer memdeck.", "Upgrade memdeck."
        )


def _add_missing_columns(dataset: lance.LanceDataset, batches: list[pa.Table]) -> None:
    """Widen one of memdeck's tables, so that it keeps columns that it was not created with."""
    fields = {field.name: field for batch in batches for field in batch.schema}
    for name in dataset.schema.names:
        fields.pop(name, None)
    missing = [each.with_nullable(True) for each in fields.values() if each.type != pa.null()]
    if missing:
        dataset.add_columns(pa.schema(missing))


def _is_fragmented(dataset: lance.LanceDataset) -> bool:
    counts = dataset.stats.dataset_stats(max_rows_per_group=_SMALL_FRAGMENT_ROWS)
    small = counts["num_small_files"]
    large = counts["num_fragments"] - small
    # A small fragment between two large ones cannot be joined, so each large one excuses one.
    return small > _MOST_SMALL_FRAGMENTS + large


def _join_small_fragments(dataset: lance.LanceDataset) -> None:
    """Join small fragments without copying the whole table. This is safe beside a running agent."""
    dataset.optimize.compact_files(
        target_rows_per_fragment=_SMALL_FRAGMENT_ROWS, materialize_deletions=False
    )

"""One table: its latest snapshot, and the commits that change it."""

import random
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from typing import TypeVar

import lance
import pyarrow as pa
from lance.fragment import write_fragments

from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import Rows, as_table, conform, widest
from memdeck_core.store.damage import open_last_good
from memdeck_core.store.failures import LANCE_ERRORS, is_conflict, writing
from memdeck_core.store.fragments import is_fragmented, join_small_fragments
from memdeck_core.store.freshness import fingerprint
from memdeck_core.store.location import Location
from memdeck_core.store.scan import ADDRESS
from memdeck_core.store.scan_cache import ScanCache
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import FORMAT_KEY, FORMAT_VERSION, USER_KEY, VECTOR, TableSpec
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.store.writer import GroupWriter

T = TypeVar("T")

_ATTEMPTS = 30
_PLUGIN_HISTORY_SECONDS = 14 * 86_400
_OWN_HISTORY_SECONDS = 3600


class Table:
    """Each write is one commit, made under the store's lease, so it is whole or absent."""

    def __init__(
        self,
        spec: TableSpec,
        name: str,
        location: Location,
        user: str,
        may_write: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self.spec = spec
        self.name = name
        """As on disk, where the tables of users other than the default one have a prefix."""
        self.location = location
        self.uri = location.table_uri(name)
        self.may_write = may_write
        self.last_seen: Snapshot | None = None
        self._user = user
        self._cache = ScanCache()
        self._identity: object = None
        self._fingerprint: object = None
        self._lock = threading.Lock()
        self._writer = GroupWriter(may_write, self._append_now)

    def snapshot(self) -> Snapshot:
        """The latest version: the same object as last time, unless there has been a commit."""
        with self._lock:
            # Taken before opening, and kept only if that gives the same version again.
            last = self.last_seen
            found = last and fingerprint(self.location, self.name, last.version)
            if last and found and found == self._fingerprint:
                return last
            expected = last is not None and last.exists
            dataset, damage = open_last_good(self.location, self.name, expected=expected)
            # A restored table can be at the same version number as the one that it replaced.
            identity = dataset is not None and (dataset.get_version(), len(damage.manifests))
            if self.last_seen is None or identity != self._identity:
                snapshot = Snapshot(self.spec, dataset, self._cache, damage)
                _check_format(snapshot)
                self.last_seen, self._identity = snapshot, identity
            self._fingerprint = found if self.last_seen is last else None
            return self.last_seen

    def open(self) -> lance.LanceDataset:
        """A handle of the caller's own on the latest version, for this package's writes."""
        return self.location.open(self.name)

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
            snapshot = self._writable_snapshot()
            found = snapshot.locate(by or self.spec.key, values, columns)
            if snapshot.dataset is None or not found.num_rows:
                return
            old = found.drop_columns(ADDRESS)
            if not (new := change(old)).equals(old):
                self._swap(snapshot.dataset, found[ADDRESS].to_pylist(), new)

        self.commit(attempt)

    def create(self, vector_width: int | None = None) -> None:
        """Create the table, empty, unless it exists. Only a memories table needs the width."""
        self.commit(lambda: self._dataset_or_new(vector_width))

    def is_fragmented(self) -> bool:
        dataset = self.snapshot().dataset
        return dataset is not None and is_fragmented(dataset)

    def join_small_fragments(self) -> None:
        """Appends do this by themselves for memdeck's own tables."""
        self.commit(lambda: join_small_fragments(self.open()))

    def commit(self, attempt: Callable[[], T]) -> T:
        """Run a write under the lease, again and again while other writers pre-empt it."""
        with self.may_write(), writing(f"the table {self.name}"):
            for tries in range(1, _ATTEMPTS):
                try:
                    return attempt()
                except LANCE_ERRORS as error:
                    if not is_conflict(error):
                        raise
                    time.sleep(random.uniform(0, 0.01 * tries))
            return attempt()

    def _writable_snapshot(self) -> Snapshot:
        snapshot = self.snapshot()
        if snapshot.damage:
            raise damaged(snapshot)
        return snapshot

    def _dataset_or_new(self, vector_width: int | None) -> lance.LanceDataset:
        if self._writable_snapshot().exists:
            return self.open()
        schema, is_own = self.spec.schema, self.name.startswith("memdeck_")
        if self.spec is MEMORIES:
            vectors = pa.field(VECTOR, pa.list_(pa.float32(), vector_width))
            schema = schema.set(schema.get_field_index(VECTOR), vectors)
        if is_own:
            schema = schema.with_metadata({FORMAT_KEY: str(FORMAT_VERSION), USER_KEY: self._user})
        history = _OWN_HISTORY_SECONDS if self.spec.is_own else _PLUGIN_HISTORY_SECONDS
        # Version 2.0 is what the plugin writes, and the last in which erasure can search bytes.
        return lance.write_dataset(
            schema.empty_table(),
            self.uri,
            data_storage_version="2.0",
            auto_cleanup_options={"interval": 20, "older_than_seconds": history},
            **self.location.access,
        )

    def _append_now(self, batches: list[pa.Table]) -> None:
        def attempt() -> lance.LanceDataset:
            first = batches[0]
            dataset = self._dataset_or_new(widest(first[VECTOR]) if self.spec is MEMORIES else None)
            if self.spec.is_own:
                _add_missing_columns(dataset, batches)
            rows = [conform(batch, dataset.schema, self.spec.defaults) for batch in batches]
            return lance.write_dataset(pa.concat_tables(rows), dataset, mode="append")

        dataset = self.commit(attempt)
        if self.spec.is_own and is_fragmented(dataset):
            with suppress(*LANCE_ERRORS):  # The rows are in; a later append tidies up instead.
                join_small_fragments(dataset)

    def _swap(self, dataset: lance.LanceDataset, addresses: list[int], new: pa.Table) -> None:
        offsets = defaultdict(list)
        for address in addresses:
            offsets[address >> 32].append(address & 0xFFFFFFFF)
        thinned, emptied = [], []
        for fragment_id, rows in offsets.items():
            fragment = dataset.get_fragment(fragment_id)
            assert fragment is not None
            if (rest := fragment.delete_rows(rows)) is None:
                emptied.append(fragment_id)
            else:
                thinned.append(rest)
        operation: lance.LanceOperation.BaseOperation
        if new.num_rows:
            added = write_fragments(conform(new, dataset.schema, self.spec.defaults), dataset)
            operation = lance.LanceOperation.Update(emptied, thinned, added)
        else:
            operation = lance.LanceOperation.Delete(thinned, emptied, "memdeck")
        lance.LanceDataset.commit(self.open(), operation, read_version=dataset.version)


def damaged(snapshot: Snapshot) -> StoreError:
    return StoreError(
        f"The table {snapshot.spec.name} is damaged: {snapshot.damage}. "
        "The store is read-only, and shows what can still be read.",
        "Run `memdeck repair`.",
    )


def _check_format(snapshot: Snapshot) -> None:
    found = (snapshot.schema.metadata or {}).get(FORMAT_KEY, b"0")
    if not found.isdigit() or int(found) > FORMAT_VERSION:
        raise StoreError(
            f"The table {snapshot.spec.name} was written by a newer memdeck.", "Upgrade memdeck."
        )


def _add_missing_columns(dataset: lance.LanceDataset, batches: list[pa.Table]) -> None:
    """Widen one of memdeck's tables, so that it keeps columns it was not created with."""
    known = set(dataset.schema.names)
    fields = {f.name: f.with_nullable(True) for b in batches for f in b.schema}
    if new := [f for f in fields.values() if f.name not in known and not pa.types.is_null(f.type)]:
        dataset.add_columns(pa.schema(new))

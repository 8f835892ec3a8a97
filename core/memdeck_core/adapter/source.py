"""Managing memories that are not a Lance table in the common schema.

An agent describes its memories by a `MemorySource`, which reads them as rows and writes rows back.
Its `open_store` returns that source in a `SourceStore`. The rest of memdeck then sees an ordinary
memories table, so search, plans, the journal, undo, erasure and backup need nothing more.

memdeck's own tables, and its lock, go in its data folder. Nothing of memdeck's is written among
the agent's files.
"""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import NoReturn, TypeVar

import numpy as np
import pyarrow as pa

from memdeck_core.adapter.copies import AgentCopy
from memdeck_core.adapter.derived_vectors import DerivedVectors, TextVectors
from memdeck_core.config.settings import Settings
from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.store.arrow import (
    Matrix,
    RowIndices,
    Rows,
    as_table,
    conform,
    from_matrix,
    to_matrix,
)
from memdeck_core.store.kept_files import own_tables_folder
from memdeck_core.store.location import Location, describe_error, writing
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.store import Store
from memdeck_core.store.table import Table, WriteGuard
from memdeck_core.store.tables.common import EMBEDDING_COLUMNS, MEMORIES
from memdeck_core.store.tables.spec import DEFAULT_USER, VECTOR, Row, TableSpec
from memdeck_core.store.vectors import StoredVectors

T = TypeVar("T")


class MemorySnapshot:
    """This holds an agent's memories at one moment, in the common schema. It must never change.

    The rows need the columns `id`, `text`, `scope`, `timestamp` and `metadataJson`, and may have
    any other of `MEMORIES.schema`. Leave out those that the agent cannot keep: without `status`,
    for instance, memdeck does not offer to hide a memory. `vector` must have a fixed width.
    Without it, memdeck embeds the texts itself. A memory that is a file has its absolute `path`.

    Whatever else belongs to a memory goes in `metadataJson` if it holds text, since erasure
    searches that, and otherwise in a column of its own. Both come back to `MemorySource.commit`,
    also after an undo.

    This class keeps all the rows in memory. For a large store, override `read` and `vectors`.
    """

    def __init__(self, rows: pa.Table) -> None:
        self.schema = rows.schema
        self._rows = rows

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Return some columns other than `vector`, with the rows always in the same order."""
        return self._rows.select(columns)

    def vectors(self, rows: RowIndices) -> Matrix:
        """Return the vectors at these positions. This is called only if `schema` has vectors."""
        return to_matrix(self._rows[VECTOR].take(rows))


class MemorySource(ABC):
    """A source reads and writes an agent's memories in the agent's own form.

    Only `commit` and `purge` write. A method may raise `OSError` or a `MemdeckError`.
    """

    @abstractmethod
    def check(self) -> None:
        """Raise `NoStoreError` if the memories are missing, or `StoreError` if they are foreign."""

    @abstractmethod
    def revision(self) -> str:
        """Return a text that changes whenever a memory does, and is the same in every process.

        This is called before every read, so it must be cheap.
        """

    @abstractmethod
    def snapshot(self) -> MemorySnapshot:
        """Read the memories as they are now. A store that is missing has none."""

    @abstractmethod
    def commit(self, rows: pa.Table, deleted: Sequence[str]) -> None:
        """Store `rows`, each in place of any memory with its id, and remove the `deleted` ids.

        The rows have the schema of `snapshot`. This need not be one atomic step, but it must leave
        each memory whole and be safe to repeat, since memdeck calls it again after a crash.
        memdeck holds its own lease meanwhile, and `locked`.
        """

    @abstractmethod
    def files(self) -> list[Path]:
        """Return every file in which the agent may keep a memory's text.

        An erasure is reported as verified only if none of them still holds the text.
        """

    def locked(self) -> AbstractContextManager[None]:
        """Hold the agent's own lock, if it has one, while rows are read, changed and committed."""
        return nullcontext()

    def revise(self, old_rows: Sequence[Row], new_rows: Sequence[Row]) -> Sequence[Row]:
        """Return the new rows of an update, with whatever else must change to stay in step.

        The journal saves the result, so an undo takes all of it back. This must not write.
        """
        return new_rows

    def other_wordings(self, row: Row) -> Iterable[str]:
        """Return the summaries and the parts of a memory that `copies` may quote by themselves.

        The row has `text` and `metadataJson`. Erasing the memory cuts these too, unless another
        memory has them.
        """
        return ()

    def copies(self) -> Sequence[AgentCopy]:
        """Return the other files that may quote a memory, which an erasure cuts and verifies."""
        return ()

    def purge(self) -> None:
        """Remove any copies that `commit` left of deleted or replaced memories, for an erasure."""
        return


class SourceStore(Store):
    """In this store, the default user's memories table is backed by a `MemorySource`."""

    def __init__(self, settings: Settings, source: MemorySource) -> None:
        super().__init__(str(own_tables_folder(settings)), read_only=settings.read_only)
        self._source = source
        self._source_uri = settings.store
        self._text_vectors = TextVectors(settings)

    @property
    def has_external_memories(self) -> bool:
        """Return True: the memories lie outside `location`, which holds only memdeck's tables."""
        return True

    def external_files(self) -> list[Path]:
        """Return the source's files. Other users' memories are all in memdeck's tables."""
        return self._source.files() if self.user == DEFAULT_USER else []

    @property
    def source(self) -> MemorySource | None:
        """The source of this user's memories. Only the default user has one."""
        return self._source if self.user == DEFAULT_USER else None

    def purge_external_files(self) -> None:
        """Have the source remove what is left of deleted and replaced memories."""
        if self.user == DEFAULT_USER:
            with self.writing(), writing(self._source_uri):
                self._source.purge()

    def check(self) -> None:
        """Raise an error that names the cause, unless the agent's memories are there."""
        _read_source(self._source_uri, self._source.check)

    def _new_table(self, spec: TableSpec) -> Table:
        if spec is MEMORIES and self.user == DEFAULT_USER:
            return _SourceTable(
                self._source,
                self._source_uri,
                self.location,
                self._guard_commit,
                self._text_vectors,
            )
        return super()._new_table(spec)


def source_of(store: Store) -> MemorySource | None:
    """Return the source behind a store, or None if its memories are in a Lance table of its own."""
    return store.source if isinstance(store, SourceStore) else None


def copies_in(store: Store) -> Sequence[AgentCopy]:
    """Return the agent's other files that may quote a memory. Only a source has any."""
    source = source_of(store)
    return _read_source("the agent's files", source.copies) if source else ()


def revised(store: Store, old_rows: pa.Table, new_rows: pa.Table) -> pa.Table:
    """Return the new rows of an update to the memories, as `MemorySource.revise` completes them."""
    source = source_of(store)
    if source is None or not new_rows.num_rows:
        return new_rows
    rows = source.revise(old_rows.to_pylist(), new_rows.to_pylist())
    return pa.Table.from_pylist(list(rows), new_rows.schema)


class _SourceTable(Table):
    """This memories table passes its reads and writes on to a source."""

    def __init__(
        self,
        source: MemorySource,
        uri: str,
        own_tables: Location,
        write_guard: WriteGuard,
        text_vectors: TextVectors,
    ) -> None:
        super().__init__(MEMORIES, MEMORIES.name, own_tables, DEFAULT_USER, write_guard)
        self._source = source
        self._source_uri = uri
        self._text_vectors = text_vectors
        self._latest: _SourceSnapshot | None = None

    def snapshot(self) -> "_SourceSnapshot":
        """Return the latest version. It is the same object until the source's revision changes."""
        with self._lock:
            # The revision comes first, so a change during the read shows as a later revision.
            revision = _read_source(self._source_uri, self._source.revision)
            if self._latest is None or self._latest.revision != revision:
                memories = _read_source(self._source_uri, self._source.snapshot)
                self._latest = _SourceSnapshot(memories, revision, self._text_vectors)
            return self._latest

    def create(self, vector_width: int | None = None) -> None:
        """Do nothing, since a source's first commit creates whatever it needs."""

    def append(self, rows: Rows) -> None:
        """Add rows, each in place of any memory with its id."""
        with self._write_guard(), writing(self._source_uri), self._source.locked():
            self._commit_changes(as_table(MEMORIES, rows), deleted=[])

    def rewrite(
        self,
        values: Collection[str],
        change: Callable[[pa.Table], pa.Table],
        *,
        by: str | None = None,
        columns: list[str] | None = None,
    ) -> None:
        """Replace the rows whose id (or column `by`) is among `values` with `change(rows)`."""
        with self._write_guard(), writing(self._source_uri), self._source.locked():
            old_rows = self.snapshot().select(by or "id", values)
            if not old_rows.num_rows:
                return
            new_rows = change(old_rows)
            deleted = set(old_rows["id"].to_pylist()) - set(new_rows["id"].to_pylist())
            self._commit_changes(new_rows, sorted(deleted))

    def commit(self, attempt: Callable[[], T]) -> NoReturn:
        """Refuse the writes that work on Lance's files, such as compacting and indexing."""
        raise RefusedError(f"This is not available for the memories in {self._source_uri}.")

    def _commit_changes(self, rows: pa.Table, deleted: list[str]) -> None:
        """Commit only the rows that differ, so that the agent's other files are not touched."""
        snapshot = self.snapshot()
        schema = snapshot.source_schema
        rows = conform(rows, schema, MEMORIES.defaults)
        stored = snapshot.select("id", rows["id"].to_pylist(), schema.names)
        stored_by_id = {row["id"]: row for row in stored.to_pylist()}
        differs = [stored_by_id.get(row["id"]) != row for row in rows.to_pylist()]
        rows = rows.filter(pa.array(differs, pa.bool_()))
        if rows.num_rows or deleted:
            with writing(self._source_uri):
                self._source.commit(rows, deleted)
            self._latest = None  # A revision made of file times may be too coarse to show it.


class _SourceSnapshot(Snapshot):
    """This presents a `MemorySnapshot` as a version of the memories table.

    The columns of the embedding are always there. If the source has none, `vector` is null, so that
    no journal or backup holds one, and `vectors` works them out. The version is a digest of the
    revision, so it tells versions apart but does not order them.
    """

    def __init__(self, memories: MemorySnapshot, revision: str, text_vectors: TextVectors) -> None:
        absent = [name for name in EMBEDDING_COLUMNS if name not in memories.schema.names]
        schema = pa.schema([*memories.schema, *map(MEMORIES.schema.field, absent)])
        digest = hashlib.sha256(revision.encode(errors="surrogatepass")).digest()
        super().__init__(MEMORIES, schema, version=int.from_bytes(digest[:6]))
        self.revision = revision
        self.source_schema = memories.schema
        self._memories = memories
        self._text_vectors = None if VECTOR in memories.schema.names else text_vectors
        self._columns = {"id": memories.read(["id"])["id"]}

    def count(self) -> int:
        """Return the number of rows."""
        return len(self._columns["id"])

    @cached_property
    def vectors(self) -> StoredVectors:
        """Return the reader of the source's vectors or, if it has none, of those of its texts."""
        return (
            DerivedVectors(self, self._text_vectors) if self._text_vectors else StoredVectors(self)
        )

    def take(self, rows: RowIndices, column: str) -> pa.ChunkedArray:
        """Return one column of some rows. Vectors are read only for those rows."""
        if column == VECTOR and self.vector_width:
            return pa.chunked_array([from_matrix(self._memories.vectors(rows))])
        return super().take(rows, column)

    def _read_stored(self, columns: list[str]) -> pa.Table:
        for name in columns:
            if name not in self._columns:
                self._columns[name] = self._read_column(name)
        return pa.table({name: self._columns[name] for name in ("id", *columns)}).select(columns)

    def _read_column(self, name: str) -> pa.ChunkedArray:
        embedder = self._text_vectors.embedder if self._text_vectors else None
        if embedder and name in ("embeddingModel", "vectorDim"):
            # A width of 0 stands for that of the vectors, which only the model can tell.
            return pa.chunked_array(
                [pa.repeat(embedder.model if name == "embeddingModel" else 0.0, self.count())]
            )
        if name not in self.source_schema.names or not self.count():
            return pa.chunked_array([pa.nulls(self.count(), self.schema.field(name).type)])
        if name == VECTOR:
            return self.take(np.arange(self.count()), VECTOR)
        return self._memories.read([name])[name]


def _read_source(uri: str, read: Callable[[], T]) -> T:
    try:
        return read()
    except OSError as error:
        raise StoreError(
            f"Could not read {uri}: {describe_error(error)}.", "Check the folder's permissions."
        ) from error

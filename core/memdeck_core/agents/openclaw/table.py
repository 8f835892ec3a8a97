"""Reading and writing a plugin's Lance table as rows of the common schema.

memdeck adds no column to the table and builds no index on it, since the plugin's LanceDB may be
older than memdeck's. A column that memdeck does not know is carried along under another name.
"""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.copies import AgentCopy
from memdeck_core.adapter.source import MemorySnapshot, MemorySource
from memdeck_core.agents.openclaw.plugin import OpenClawPlugin
from memdeck_core.errors import NoStoreError, StoreError
from memdeck_core.store.arrow import Matrix, RowIndices, conform, is_in, widest, with_column
from memdeck_core.store.location import STORAGE_VERSION, Location, decode_data_file
from memdeck_core.store.maintenance.upkeep import purge_table
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.table import Table, damage_error
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import DEFAULT_USER, VECTOR, Row, TableSpec
from memdeck_core.text.quotes import Quotes

_UNKNOWN_PREFIX = "plugin_"
_FAR_AWAY = 10_000.0
"""A vector of this length is far from that of any text, by the plain distance."""


class PluginTable(MemorySource):
    """A plugin's table. A subclass says how its columns and the common ones map to each other."""

    spec: ClassVar[TableSpec]
    """The table as the plugin creates it."""
    ranks_by_distance: ClassVar[bool] = False
    """Whether the plugin would find zeros nearer to a query than most texts' vectors are."""

    def __init__(self, plugin: OpenClawPlugin) -> None:
        self.plugin = plugin
        self.location = Location(plugin.deck.settings.store)
        self.table = Table(self.spec, self.spec.name, self.location, DEFAULT_USER, self.locked)

    @abstractmethod
    def to_common(self, snapshot: Snapshot) -> pa.Table:
        """Return the table's rows in the common columns, without those of the embedding."""

    @abstractmethod
    def to_stored(self, row: Row, stored: Row | None) -> Row:
        """Return the plugin's cells for a common row, which may replace a stored one."""

    def check(self) -> None:
        """Raise an error that names the cause, unless the plugin's table is there and whole."""
        name = self.plugin.name
        snapshot = self._whole_snapshot()
        if not snapshot.exists:
            raise NoStoreError(
                f"There is no store of {name} at {self.location.uri}.",
                "`memdeck stores` lists the stores on this machine, and --store names another.",
            )

    def revision(self) -> str:
        """Return the table's version, with what tells it from another table's of that number."""
        snapshot = self.table.snapshot()
        dataset = getattr(snapshot, "dataset", None)
        return repr((snapshot.version, dataset and dataset.get_version()["timestamp"]))

    def snapshot(self) -> MemorySnapshot:
        """Read every column but the vectors, which are read when they are asked for."""
        snapshot = self._whole_snapshot()
        rows = self.to_common(snapshot)
        for name in snapshot.schema.names:
            if name not in self.spec.schema.names:
                rows = rows.append_column(_UNKNOWN_PREFIX + name, snapshot.read([name])[name])
        if snapshot.damage:
            raise _damaged(snapshot)
        return _PluginSnapshot(rows, snapshot, self.plugin.settings.model)

    def commit(self, rows: pa.Table, deleted: Sequence[str]) -> None:
        """Replace and remove the stored rows in one commit, and add the new ones in another."""
        with self.locked():
            if rows.num_rows and not self.table.snapshot().exists:
                self._create(widest(rows[VECTOR]))
            stored = self.table.snapshot().select("id", [*rows["id"].to_pylist(), *deleted])
            new_rows = self._stored_form(rows, stored)
            self.before_commit(stored, new_rows)
            is_known = is_in(new_rows["id"], stored["id"].to_pylist())
            self.table.rewrite(stored["id"].to_pylist(), lambda _: new_rows.filter(is_known))
            self.table.append(new_rows.filter(pc.invert(is_known)))

    def before_commit(self, old_rows: pa.Table, new_rows: pa.Table) -> None:
        """Bring the plugin's other files into step with rows that are about to be replaced."""

    def files(self) -> list[Path]:
        """Return no files: those of the table may be compressed, so `copies` decodes them."""
        return []

    def copies(self) -> list[AgentCopy]:
        """Return the table's own files, in which old versions keep what was deleted."""
        return [
            _TableFiles(Path(self.table.uri), "table with its old versions", location=self.location)
        ]

    def purge(self) -> None:
        """Leave the table with one version, no deleted rows and no index."""
        with self.locked():
            if self.table.snapshot().exists:
                purge_table(self.table)

    def _whole_snapshot(self) -> Snapshot:
        snapshot = self.table.snapshot()
        if snapshot.damage:
            raise _damaged(snapshot)
        missing = self.plugin.marks.union(("id", "text", VECTOR)).difference(snapshot.schema.names)
        if missing:
            raise StoreError(
                f"{self.location.uri} is not a store of {self.plugin.name}: its table has no "
                f"column {min(missing)}.",
                "Leave out --agent, and memdeck tells by the columns whose store it is.",
            )
        if snapshot.exists and not snapshot.vector_width:
            cause = f"The vectors in {self.location.uri} have no fixed width, as the plugin's do."
            raise StoreError(cause, "Check that --store names the plugin's folder.")
        return snapshot

    def _create(self, width: int) -> None:
        schema = self.spec.schema
        vectors = pa.field(VECTOR, pa.list_(pa.float32(), width))
        schema = schema.set(schema.get_field_index(VECTOR), vectors)
        lance.write_dataset(
            schema.empty_table(),
            self.table.uri,
            data_storage_version=STORAGE_VERSION,
            **self.location.access,
        )

    def _stored_form(self, rows: pa.Table, stored: pa.Table) -> pa.Table:
        """Return common rows in the columns and types of the table."""
        stored_by_id = {row["id"]: row for row in stored.drop_columns(VECTOR).to_pylist()}
        common_rows = rows.drop_columns(VECTOR).to_pylist()
        cells = [self.to_stored(row, stored_by_id.get(row["id"])) for row in common_rows]
        new_rows = pa.Table.from_pylist(cells, self.spec.schema)
        new_rows = with_column(new_rows, VECTOR, rows[VECTOR])
        for name in rows.column_names:
            if name.startswith(_UNKNOWN_PREFIX):
                new_rows = new_rows.append_column(name.removeprefix(_UNKNOWN_PREFIX), rows[name])
        new_rows = conform(new_rows, stored.schema, {})
        if not self.ranks_by_distance:
            return new_rows
        vectors = [_kept_from_recall(vector) for vector in new_rows[VECTOR].to_pylist()]
        return with_column(new_rows, VECTOR, pa.array(vectors, new_rows[VECTOR].type))


class _PluginSnapshot(MemorySnapshot):
    """The rows of one version, with the embedding's columns worked out from the settings."""

    def __init__(self, rows: pa.Table, stored: Snapshot, model: str) -> None:
        super().__init__(rows)
        embedding = [MEMORIES.schema.field(name) for name in ("embeddingModel", "vectorDim")]
        vectors = pa.field(VECTOR, MEMORIES.schema.field(VECTOR).type)
        if stored.vector_width:
            vectors = vectors.with_type(pa.list_(pa.float32(), stored.vector_width))
        self.schema = pa.schema([*rows.schema, vectors, *embedding])
        self._stored = stored
        self._model = model

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Return some columns other than `vector`."""
        rows = self._rows
        if "vectorDim" in columns:
            width = pa.scalar(self._stored.vector_width or 0, pa.float64())
            rows = rows.append_column("vectorDim", pa.repeat(width, rows.num_rows))
        if "embeddingModel" in columns:
            lengths = self._stored.vector_lengths
            is_embedded = pa.array((lengths > 0) & (lengths < _FAR_AWAY), pa.bool_())
            rows = rows.append_column(
                "embeddingModel", pc.if_else(is_embedded, self._model, NOT_EMBEDDED)
            )
        return rows.select(columns)

    def vectors(self, rows: RowIndices) -> Matrix:
        """Return the vectors at these positions, with zeros for a text that has none."""
        matrix = self._stored.vectors.load(rows).to_matrix()
        is_missing = (matrix[:, :1] == _FAR_AWAY) | np.isnan(matrix).any(axis=1, keepdims=True)
        return np.where(is_missing, np.float32(0), matrix)


@dataclass(frozen=True, kw_only=True)
class _TableFiles(AgentCopy):
    """All the files of a plugin's table. They are rewritten by its purge, and not cut here."""

    location: Location

    def holds(self, quotes: Quotes) -> bool:
        """Return whether any row that a file still has, or any other file, holds a quotation."""
        return any(self._file_holds(path, quotes) for path in self.location.walk(self.path.name))

    def cut(self, quotes: Quotes) -> list[str]:
        """Leave the files to the purge."""
        return []

    def _file_holds(self, path: str, quotes: Quotes) -> bool:
        if path.split("/")[1] != "data":
            return quotes.only_long().in_bytes(self.location.read(path))
        rows = decode_data_file(self.location, path)
        if rows is None:
            return quotes.in_bytes(self.location.read(path))
        for field in rows.schema:
            if field.type not in (pa.string(), pa.large_string()):
                continue
            name = {"metadata": "metadataJson", "agentId": "scope"}.get(field.name, field.name)
            if any(quotes.in_cell(cell, name) for cell in rows[field.name].to_pylist()):
                return True
        return False


def _kept_from_recall(vector: list[float] | None) -> list[float] | None:
    """Replace zeros, which stand for no vector, by a vector that no query is near."""
    if not vector or any(vector):
        return vector
    return [_FAR_AWAY, *vector[1:]]


def _damaged(snapshot: Snapshot) -> StoreError:
    return StoreError(
        damage_error(snapshot).cause, "Bring the folder back from a backup of the disk."
    )

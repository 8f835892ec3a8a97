"""The memories as an operator thinks of them: one id is one memory, however many rows it has."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from os.path import realpath
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.store.arrow import Matrix, RowIndices, filtered, is_in, with_column
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

ACTIVE = "active"
DISABLED = "disabled"
MERGED = "merged"

PATH = "path"
"""A memory that is a file has this column, with the file's absolute path."""

NOT_EMBEDDED = "none"
"""A row stored with no embedder at hand has this `embeddingModel`, and a vector of zeros."""

_LARGEST_EXACT_FLOAT = 2.0**53
_WHOLE_NUMBER_COLUMNS = ("timestamp", "lastRecalled", "recallCount", "projectCount", "vectorDim")
_BRIEF_COLUMNS = ("id", "scope", "status", "metadataJson", "timestamp", "lastRecalled")
_NULL_FILLERS = {
    **dict.fromkeys(("id", "text", "scope", "embeddingModel"), ""),
    **dict.fromkeys(_WHOLE_NUMBER_COLUMNS, 0.0),
    "category": "other",
    "importance": 0.5,
}


@dataclass(frozen=True)
class Memory:
    """This is one memory as a Python object, for the few that are on screen or in a reply."""

    id: str
    text: str
    scope: str
    status: str
    category: str
    importance: float
    timestamp: int
    last_recalled: int
    recall_count: int
    project_count: int
    embedding_model: str
    metadata: dict[str, Any] | None
    """This is None if the stored JSON is broken."""
    row: Row
    """This holds every column but the vector."""

    @classmethod
    def from_row(cls, row: Row) -> "Memory":
        """Make a memory from one row of `Memories.rows` or `Memories.table`."""
        return cls(
            id=row["id"],
            text=row["text"],
            scope=row["scope"],
            status=row["status"],
            category=row["category"],
            importance=row["importance"],
            timestamp=int(row["timestamp"]),
            last_recalled=int(row["lastRecalled"]),
            recall_count=int(row["recallCount"]),
            project_count=int(row["projectCount"]),
            embedding_model=row["embeddingModel"],
            metadata=parse_object(row["metadataJson"]),
            row=row,
        )

    def to_json(self) -> dict[str, Any]:
        """Return the row under its column names, with whole numbers where they belong."""
        columns = {name: self.row[name] for name in self.row.keys() - {"row", "visible"}}
        for name in _WHOLE_NUMBER_COLUMNS:
            columns[name] = int(columns[name])
        columns["metadata"] = self.metadata
        return dict(sorted(columns.items()))


class Memories:
    """This is a view of one version of the memories. Get it with `deck.memories()`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def rows(self) -> pa.Table:
        """Return every row, without vectors, and with the usual columns free of nulls.

        `status` is one of the three statuses. Two columns are added. `row` is the row's position
        here and in `vectors`. `visible` says whether the agent sees it, which a null prevents too.
        """
        return _with_paths(self.snapshot, _tidy(self.snapshot.read()))

    @cached_property
    def table(self) -> pa.Table:
        """Return one of `rows` for each id."""
        return _one_row_per_id(self.rows)

    @cached_property
    def brief(self) -> pa.Table:
        """Return `table` with only the columns that totals need, without reading any text."""
        return _one_row_per_id(_tidy(self.snapshot.read(_BRIEF_COLUMNS)))

    @property
    def vectors(self) -> Matrix:
        """Return a copy of the vector of each of `rows`, with NaN for what is missing."""
        return self.vectors_of(self.rows)

    @cached_property
    def model(self) -> str | None:
        """Return the embedding model of the newest row whose vector was stored whole."""
        rows = self.snapshot.read(["embeddingModel", "vectorDim", "timestamp"])
        fits = pc.equal(rows["vectorDim"], float(self.snapshot.vector_width or 0))
        is_unnamed = is_in(pc.fill_null(rows["embeddingModel"], ""), ("", NOT_EMBEDDED))
        rows = rows.filter(pc.and_(fits, pc.invert(is_unnamed)))
        if not rows.num_rows:
            return None
        newest = int(np.argmax(np.nan_to_num(rows["timestamp"].to_numpy())))
        return str(rows["embeddingModel"][newest].as_py())

    @property
    def counts_recalls(self) -> bool:
        """Tell whether the store counts each memory's recalls. If not, the counts read as 0."""
        return "recallCount" in self.snapshot.schema.names

    def within(self, scopes: Collection[str] | None = None, *, hidden: bool = False) -> pa.Table:
        """Return the active memories of some scopes, by default all. `hidden` adds the rest."""
        table = self.table
        if scopes is not None:
            table = filtered(table, is_in(table["scope"], scopes))
        return table if hidden else filtered(table, pc.equal(table["status"], ACTIVE))

    def supposing(self, rows: pa.Table) -> "Memories":
        """Return a view for a preview. `rows` are this view's rows, with some values changed."""
        view = self.snapshot.fresh_copy().derive(Memories)
        view.rows = rows
        return view

    def vectors_of(self, rows: pa.Table) -> Matrix:
        """Return a copy of the vectors of some of `rows` or `table`."""
        return self.snapshot.vectors.load(rows["row"].to_numpy()).to_matrix()

    def get(self, memory_id: str) -> Memory | None:
        """Return the memory with exactly this id, in any status, or None."""
        index = pc.index(self.table["id"], memory_id).as_py()
        if index < 0:
            return None
        return Memory.from_row(self.table.slice(index, 1).to_pylist()[0])

    def id_at(self, reference: str) -> str:
        """Return the id of the memory whose file a reference names, or else the reference."""
        if PATH in self.snapshot.schema.names and "." in reference and "\0" not in reference:
            wanted = realpath(reference)
            for row in self.table.select(["id", PATH]).to_pylist():
                if row[PATH] and realpath(row[PATH]) == wanted:
                    return str(row["id"])
        return reference

    def find(self, reference: str) -> Memory:
        """Return the memory with this id, or else the only one whose id begins with it."""
        memory = self.get(resolve_id(self.id_at(reference), self.table["id"], "memory"))
        assert memory is not None
        return memory


def without_texts(snapshot: Snapshot) -> Memories:
    """Return a view in which every text is empty, for a table that is too large to read whole.

    Get it with `snapshot.derive(without_texts)`.
    """
    names = [name for name in MEMORIES.schema.names if name != VECTOR]
    rows = snapshot.read([name for name in names if name != "text"])
    rows = rows.add_column(names.index("text"), "text", pa.nulls(rows.num_rows, pa.string()))
    view = Memories(snapshot)
    view.rows = _with_paths(snapshot, _tidy(rows))
    return view


def with_texts(snapshot: Snapshot, rows: pa.Table) -> pa.Table:
    """Fill in the texts of some rows of `without_texts`."""
    indices = rows["row"].to_numpy()
    if 2 * len(indices) > snapshot.count():
        # A whole column is cached, so the next version only has to read its new rows.
        texts = snapshot.read(["text"])["text"].take(indices)
    else:
        texts = snapshot.take(indices, "text")
    return with_column(rows, "text", texts.cast(pa.string()).fill_null(""))


def resolve_id(reference: str, ids: pa.ChunkedArray, noun: str) -> str:
    """Return the id that `reference` is, or is an unambiguous prefix of."""
    typed = reference.encode(errors="replace").decode()
    if typed and pc.index(ids, typed).as_py() >= 0:
        return typed
    typed = typed.strip()
    matches: list[str] = pc.unique(ids.filter(pc.starts_with(ids, typed))).to_pylist()
    if not typed or not matches:
        raise NotFoundError(
            f"No {noun} has an id that begins with '{one_line(typed, 60)}'.",
            "`memdeck list --all` shows the ids.",
        )
    if typed in matches:
        return typed
    if len(matches) > 1:
        examples = ", ".join(one_line(match, 40) for match in sorted(matches)[:3])
        raise BadInputError(
            f"'{one_line(typed, 60)}' is ambiguous: {len(matches)} ids begin with it ({examples}).",
            "Give more of the id.",
        )
    return matches[0]


def status_of(rows: pa.Table) -> pa.ChunkedArray:
    """Return each row's status. Tables from before the `status` column mark merges in metadata."""
    stored = pc.fill_null(rows["status"], ACTIVE)
    has_mark = pc.fill_null(pc.match_substring(rows["metadataJson"], '"status":"merged"'), False)
    is_merged = pc.or_(has_mark, pc.equal(stored, MERGED))
    unless_merged = pc.if_else(pc.equal(stored, DISABLED), DISABLED, ACTIVE)
    return pc.if_else(is_merged, MERGED, unless_merged)


def one_row_each(
    ids: pa.ChunkedArray, statuses: pa.ChunkedArray, last_recalled: pa.ChunkedArray
) -> RowIndices:
    """Choose the row that stands for each id: an active one if possible, then the last recalled."""
    id_numbers = ids.combine_chunks().dictionary_encode().indices.to_numpy()
    indices = np.arange(id_numbers.size)
    if id_numbers.size == 0 or id_numbers.max() + 1 == id_numbers.size:
        return indices  # No id is repeated.
    is_hidden = pc.not_equal(statuses, ACTIVE).to_numpy()
    best_first = np.lexsort((-indices, -np.nan_to_num(last_recalled.to_numpy()), is_hidden))
    _, first_of_each = np.unique(id_numbers[best_first], return_index=True)
    return np.sort(best_first[first_of_each])


def _one_row_per_id(rows: pa.Table) -> pa.Table:
    chosen = one_row_each(rows["id"], rows["status"], rows["lastRecalled"])
    return rows if len(chosen) == rows.num_rows else rows.take(chosen)


def _with_paths(snapshot: Snapshot, rows: pa.Table) -> pa.Table:
    if PATH not in snapshot.schema.names:
        return rows
    return rows.append_column(PATH, snapshot.read([PATH])[PATH])


def _tidy(rows: pa.Table) -> pa.Table:
    """Replace nulls and impossible numbers, and add the columns `visible` and `row`."""
    status = status_of(rows)
    has_no_null = pc.and_(pc.is_valid(rows["status"]), pc.is_valid(rows["metadataJson"]))
    rows = with_column(rows, "status", status)
    for name in _NULL_FILLERS.keys() & set(rows.column_names):
        column = rows[name]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.less(pc.abs(column), _LARGEST_EXACT_FLOAT), column, 0.0)
        if column.null_count:
            column = pc.fill_null(column, _NULL_FILLERS[name])
        rows = with_column(rows, name, column)
    rows = rows.append_column("visible", pc.and_(has_no_null, pc.equal(status, ACTIVE)))
    return rows.append_column("row", pa.array(np.arange(rows.num_rows)))

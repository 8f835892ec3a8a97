"""The memories table as an operator thinks of it: one id is one memory."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.store.arrow import Matrix, filtered, is_in, with_column
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

ACTIVE, DISABLED, MERGED = "active", "disabled", "merged"
NOT_EMBEDDED = "none"
"""The `embeddingModel` of a row stored with no embedder at hand. Its vector is all zeros."""

_LARGEST_EXACT = 2.0**53
_NEVER_NULL = {
    **dict.fromkeys(("id", "text", "scope", "embeddingModel"), ""),
    **dict.fromkeys(("timestamp", "lastRecalled", "recallCount", "projectCount", "vectorDim"), 0.0),
    "category": "other",
    "importance": 0.5,
}


@dataclass(frozen=True)
class Memory:
    """One memory as a Python object, for the few that are on screen or in a reply."""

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
    """None if the stored JSON is broken."""
    row: Row
    """Every column but the vector."""

    @classmethod
    def from_row(cls, row: Row) -> "Memory":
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
        """The row under the plugin's column names, with whole numbers where they belong."""
        columns = {name: self.row[name] for name in self.row.keys() - {"row", "visible"}}
        whole = ("timestamp", "lastRecalled", "recallCount", "projectCount", "vectorDim")
        columns.update({name: int(columns[name]) for name in whole}, metadata=self.metadata)
        return dict(sorted(columns.items()))


def status_of(rows: pa.Table) -> pa.ChunkedArray:
    """Active, disabled or merged, by the column or by the marker that older versions wrote."""
    column = pc.fill_null(rows["status"], ACTIVE)
    marked = pc.fill_null(pc.match_substring(rows["metadataJson"], '"status":"merged"'), False)
    return pc.if_else(
        pc.or_(marked, pc.equal(column, MERGED)),
        MERGED,
        pc.if_else(pc.equal(column, DISABLED), DISABLED, ACTIVE),
    )


def one_row_each(
    ids: pa.ChunkedArray, statuses: pa.ChunkedArray, last_recalled: pa.ChunkedArray
) -> NDArray[np.intp]:
    """The place of the row that stands for each id: an active one, then the last recalled."""
    codes = ids.combine_chunks().dictionary_encode().indices.to_numpy()
    places = np.arange(codes.size)
    if codes.size == 0 or codes.max() + 1 == codes.size:
        return places
    hidden = pc.not_equal(statuses, ACTIVE).to_numpy()
    order = np.lexsort((-places, -np.nan_to_num(last_recalled.to_numpy()), hidden))
    _, first = np.unique(codes[order], return_index=True)
    return np.sort(order[first])


def _tidied(rows: pa.Table) -> pa.Table:
    status = status_of(rows)
    whole = pc.and_(pc.is_valid(rows["status"]), pc.is_valid(rows["metadataJson"]))
    rows = with_column(rows, "status", status)
    for name in _NEVER_NULL.keys() & set(rows.column_names):
        column = rows[name]
        if pa.types.is_floating(column.type):
            column = pc.if_else(pc.less(pc.abs(column), _LARGEST_EXACT), column, 0.0)
        if column.null_count:
            column = pc.fill_null(column, _NEVER_NULL[name])
        rows = with_column(rows, name, column)
    rows = rows.append_column("visible", pc.and_(whole, pc.equal(status, ACTIVE)))
    return rows.append_column("row", pa.array(np.arange(rows.num_rows)))


def _one_each(rows: pa.Table) -> pa.Table:
    chosen = one_row_each(rows["id"], rows["status"], rows["lastRecalled"])
    return rows if len(chosen) == rows.num_rows else rows.take(chosen)


class Memories:
    """A view of one version of the table. Get it with `snapshot.derive(Memories)`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def rows(self) -> pa.Table:
        """Every row in scan order, without vectors, and with the usual columns free of nulls.

        `status` is one of the three statuses. Two columns are added: `row`, the row's place
        here and in `vectors`, and `visible`, whether the plugin sees it (a null hides it too).
        """
        return _tidied(self.snapshot.read())

    @cached_property
    def table(self) -> pa.Table:
        """One of `rows` for each id."""
        return _one_each(self.rows)

    @cached_property
    def brief(self) -> pa.Table:
        """`table`, with only the columns of `MEMORIES.brief`. It reads no text."""
        return _one_each(_tidied(self.snapshot.read(MEMORIES.brief)))

    @property
    def vectors(self) -> Matrix:
        """Return a copy of the vector of each of `rows`, with NaN for what is missing."""
        return self.vectors_of(self.rows)

    @cached_property
    def model(self) -> str | None:
        """The embedding model of the newest row whose vector was stored whole."""
        rows = self.snapshot.read(["embeddingModel", "vectorDim", "timestamp"])
        fits = pc.equal(rows["vectorDim"], float(self.snapshot.vector_width or 0))
        named = pc.invert(is_in(pc.fill_null(rows["embeddingModel"], ""), ("", NOT_EMBEDDED)))
        rows = rows.filter(pc.and_(fits, named))
        if not rows.num_rows:
            return None
        newest = int(np.argmax(np.nan_to_num(rows["timestamp"].to_numpy())))
        return str(rows["embeddingModel"][newest].as_py())

    def within(self, scopes: Collection[str] | None = None, *, hidden: bool = False) -> pa.Table:
        """The part of `table` in those scopes (default: all); active only, unless `hidden`."""
        table = self.table
        if scopes is not None:
            table = filtered(table, is_in(table["scope"], scopes))
        return table if hidden else filtered(table, pc.equal(table["status"], ACTIVE))

    def supposing(self, rows: pa.Table) -> "Memories":
        """A view of what would be, given `rows`: these `rows`, with some values changed."""
        view = self.snapshot.twin().derive(Memories)
        view.rows = rows
        return view

    def vectors_of(self, rows: pa.Table) -> Matrix:
        """Return a copy of the vectors of some of `rows` or `table`."""
        return self.snapshot.vectors.hold(rows["row"].to_numpy()).to_matrix()

    def get(self, memory_id: str) -> Memory | None:
        """The memory with exactly this id, in any status."""
        place = pc.index(self.table["id"], memory_id).as_py()
        return None if place < 0 else Memory.from_row(self.table.slice(place, 1).to_pylist()[0])

    def find(self, reference: str) -> Memory:
        """The memory with this id, or else the only one whose id begins so."""
        ids = self.table["id"]
        memory = self.get(resolve_id(reference, ids, "memory"))
        assert memory is not None
        return memory


def resolve_id(reference: str, ids: pa.ChunkedArray, noun: str) -> str:
    """The id that `reference` is, or is an unambiguous prefix of."""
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
    if len(matches) > 1 and typed not in matches:
        examples = ", ".join(one_line(match, 40) for match in sorted(matches)[:3])
        raise BadInputError(
            f"'{one_line(typed, 60)}' is ambiguous: {len(matches)} ids begin with it ({examples}).",
            "Give more of the id.",
        )
    return typed if typed in matches else matches[0]

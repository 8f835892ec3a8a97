"""How a table is described, and the names that all tables share."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
"""Each `memdeck_*` table carries this number in its schema metadata, under `FORMAT_KEY`."""
FORMAT_KEY = b"memdeck.format"
USER_KEY = b"memdeck.user"
DEFAULT_USER = "default"

VECTOR = "vector"
VECTOR_TYPE = pa.list_(pa.float32())
"""Specs declare vectors of any width. Only a memories table fixes one, when it is created."""

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class TableSpec:
    """A spec gives a table's schema, and the columns that erasure and backup must know about.

    No table has a user column: each user has a separate copy of every table.
    """

    name: str
    about: str
    schema: pa.Schema
    key: str = "id"
    """Rows that share a value of this string column are one thing, and change together."""
    scope: str | None = None
    """This column names a row's scope. The row goes when that scope is decommissioned."""
    text: tuple[str, ...] = ()
    """These columns can hold what a person or a model wrote, JSON included."""
    memory_refs: tuple[str, ...] = ()
    """These columns hold one memory's id. The row goes when that memory is erased."""
    event_refs: tuple[str, ...] = ()
    """These columns hold one event's id. The row goes when that event is erased."""
    redact: bool = False
    """If set, erasure blanks a cell that quotes erased text, rather than removing its row."""
    defaults: Row = field(default_factory=dict)
    """These values fill the columns that a new row, or an old table, lacks. Others are null."""

    @property
    def is_own(self) -> bool:
        """Tell whether only memdeck uses the table, rather than sharing it with the agent."""
        return self.name.startswith("memdeck_")

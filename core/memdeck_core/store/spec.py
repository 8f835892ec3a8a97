"""How a table is described to the registry."""

from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

FORMAT_VERSION = 1
"""Of the `memdeck_*` tables. Each carries it in its schema metadata, under `FORMAT_KEY`."""
FORMAT_KEY = b"memdeck.format"
USER_KEY = b"memdeck.user"
DEFAULT_USER = "default"

VECTOR = "vector"
VECTOR_TYPE = pa.list_(pa.float32())
"""How a schema declares vectors. Only a memories table fixes their width, when it is created."""

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class TableSpec:
    """A table, and the columns by which erasure, decommissioning and backup find their way.

    No table has a user column: each user has a separate copy of every table.
    """

    name: str
    about: str
    schema: pa.Schema
    key: str = "id"
    """A string column. Rows that share a key are one thing, and change together."""
    scope: str | None = None
    """The column by which a row belongs to a scope, and goes when that is decommissioned."""
    text: tuple[str, ...] = ()
    """Every column that can hold what a person or a model wrote, JSON included."""
    memory_refs: tuple[str, ...] = ()
    """Columns holding one memory's id. The row goes when that memory is erased."""
    event_refs: tuple[str, ...] = ()
    """Columns holding one event's id. The row goes when that event is erased."""
    brief: tuple[str, ...] = ()
    """The columns that a first look at a store needs, which are best read in one scan."""
    redact: bool = False
    """Whether erasure blanks a cell that quotes erased text, rather than removing its row."""
    defaults: Row = field(default_factory=dict)
    """Values for columns that a new row, or an old table, lacks. Others are null."""

    @property
    def is_own(self) -> bool:
        """Whether the table is memdeck's, rather than the plugin's."""
        return self.name.startswith("memdeck_")

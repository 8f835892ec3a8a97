"""The steps in which a planner describes changes to rows.

Each step is one commit to one table, and is safe to repeat. A new kind of step needs a case in
`resolving`, an `Op` with its cases in `effects`, and a case in `undo` if it can be taken back.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from memdeck_core.store.arrow import Rows
from memdeck_core.store.tables.spec import Row, TableSpec


@dataclass(frozen=True)
class Insert:
    """Add those of the rows whose key the table does not hold."""

    spec: TableSpec
    rows: Rows


@dataclass(frozen=True)
class Update:
    """Set columns in every row of each key. A sequence gives each of its rows other values."""

    spec: TableSpec
    values: Mapping[str, Row | Sequence[Row]]

    @property
    def keys(self) -> Collection[str]:
        """The keys of the rows that change."""
        return self.values.keys()


@dataclass(frozen=True)
class Remove:
    """Delete every row of these keys. The journal keeps the rows for undo."""

    spec: TableSpec
    keys: Collection[str]


@dataclass(frozen=True)
class Collapse:
    """Keep only one row of each of these memories."""

    spec: TableSpec
    keys: Collection[str]


@dataclass(frozen=True)
class Revived:
    """Record that these keys are back by some other means, which retires their tombstones."""

    spec: TableSpec
    keys: Collection[str]


# The steps below serve erasure. They keep no copy of what they take away.


@dataclass(frozen=True)
class Erase:
    """Delete every row of these keys."""

    spec: TableSpec
    keys: Collection[str]


@dataclass(frozen=True)
class Redact:
    """Replace one text column of these keys with the mark of erased text."""

    spec: TableSpec
    keys: Collection[str]
    column: str


@dataclass(frozen=True)
class Nullify:
    """Set one text column of these keys to null, as if it had never been filled."""

    spec: TableSpec
    keys: Collection[str]
    column: str


@dataclass(frozen=True)
class CutRows:
    """Set these columns to what they are in `rows`."""

    spec: TableSpec
    rows: pa.Table
    columns: Sequence[str]


@dataclass(frozen=True)
class CutJournal:
    """Replace the journal's versions of some keys with `rows`, sorted by `in_fixed_order`."""

    spec: TableSpec
    rows: pa.Table


@dataclass(frozen=True)
class Rename:
    """Replace these keys wherever they stand, the journal included. This takes a commit a table."""

    spec: TableSpec
    new_ids: Mapping[str, str]


@dataclass(frozen=True)
class Purge:
    """Rewrite every table and drop its old versions, so that no file holds what was erased."""


Step = (
    Insert
    | Update
    | Remove
    | Collapse
    | Revived
    | Erase
    | Redact
    | Nullify
    | CutRows
    | CutJournal
    | Rename
    | Purge
)

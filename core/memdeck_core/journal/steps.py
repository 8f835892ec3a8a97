"""The steps that plans are made of. Each is one commit to one table, and safe to repeat."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from memdeck_core.store.arrow import Rows
from memdeck_core.store.tables.spec import Row, TableSpec


@dataclass(frozen=True)
class Remove:
    """Delete every row of these keys. The journal keeps them."""

    spec: TableSpec
    keys: Collection[str]


@dataclass(frozen=True)
class Update:
    """Set columns in every row of each key. A sequence gives each of a key's rows its own."""

    spec: TableSpec
    values: Mapping[str, Row | Sequence[Row]]

    @property
    def keys(self) -> Collection[str]:
        return self.values.keys()


@dataclass(frozen=True)
class Insert:
    """Add the rows whose key the table does not hold."""

    spec: TableSpec
    rows: Rows


@dataclass(frozen=True)
class Collapse:
    """Keep one row of each of these memories."""

    spec: TableSpec
    keys: Collection[str]


@dataclass(frozen=True)
class Erase:
    """Delete every row of these keys, and keep no copy."""

    spec: TableSpec
    keys: Collection[str]


@dataclass(frozen=True)
class Redact:
    """Mark one text column of these keys as erased, and keep no copy."""

    spec: TableSpec
    keys: Collection[str]
    column: str


@dataclass(frozen=True)
class Forget(Redact):
    """As `Redact`, but the column becomes null, as if it had never been filled."""


@dataclass(frozen=True)
class Cut:
    """Set these columns to what they are in `rows`, and keep no copy of what they held."""

    spec: TableSpec
    rows: pa.Table
    columns: Sequence[str]


@dataclass(frozen=True)
class CutJournal:
    """Replace all that the journal keeps of some keys with `rows`, in `images.in_fixed_order`."""

    spec: TableSpec
    rows: pa.Table


@dataclass(frozen=True)
class Rename:
    """Replace these ids wherever they stand, the journal included. It takes a commit a table."""

    spec: TableSpec
    new_ids: Mapping[str, str]


@dataclass(frozen=True)
class Purge:
    """Rewrite every table and drop its old versions, so that no file holds what was erased."""


@dataclass(frozen=True)
class Revived:
    """Record that the plan's procedure brings these keys back, which retires their tombstones."""

    spec: TableSpec
    keys: Collection[str]


Step = (
    Remove
    | Update
    | Insert
    | Collapse
    | Erase
    | Redact
    | Cut
    | CutJournal
    | Rename
    | Purge
    | Revived
)

"""Opening a table as it was at a numbered version."""

from memdeck_core.errors import NotFoundError
from memdeck_core.store.failures import LANCE_ERRORS
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.table import Table


def snapshot_at(table: Table, version: int) -> Snapshot:
    try:
        return Snapshot(table.spec, table.location.open(table.name, version))
    except (*LANCE_ERRORS, OverflowError):
        raise NotFoundError(
            f"The table {table.spec.name} has no version {version}; "
            f"its latest is {table.snapshot().version}.",
            "Compacting and erasing remove old versions.",
        ) from None

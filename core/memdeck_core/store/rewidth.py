"""Giving a table's vectors another width, which Lance can do only by writing every row anew."""

from collections.abc import Callable

import lance
import pyarrow as pa

from memdeck_core.errors import RefusedError
from memdeck_core.store.arrow import conform
from memdeck_core.store.spec import VECTOR
from memdeck_core.store.table import Table, damaged


def change_width(table: Table, width: int, change: Callable[[pa.Table], pa.Table]) -> None:
    """Replace all rows with `change(rows)`, in one commit. It would break a running plugin."""

    def attempt() -> None:
        snapshot = table.snapshot()
        rows = snapshot.read_all()
        if snapshot.damage:  # The rows that could not be read would be lost for good.
            raise damaged(snapshot)
        place = snapshot.schema.get_field_index(VECTOR)
        wider = snapshot.schema.field(place).with_type(pa.list_(pa.float32(), width))
        rows = conform(change(rows), snapshot.schema.set(place, wider), {})
        dataset = table.open()
        if dataset.version != snapshot.version:  # Lance lets an overwrite win over any commit.
            raise RefusedError(
                "Something else is writing to the store, so its vectors were left as they are.",
                "Close OpenCode and run this again; what has been embedded is kept.",
            )
        lance.write_dataset(rows, dataset, mode="overwrite")

    table.commit(attempt)

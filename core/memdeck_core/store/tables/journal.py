"""The journal: a log with no text in it, and beside each table the rows that actions changed."""

import dataclasses
from functools import cache

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

LOG = TableSpec(
    name="memdeck_journal",
    about="What each action set out to do, by id, and how it ended. It holds no stored text.",
    schema=pa.schema(
        {
            "action": pa.string(),
            "state": pa.string(),
            "kind": pa.string(),
            "reversal": pa.string(),
            "actor": pa.string(),
            "timestamp": pa.int64(),
            "summary": pa.string(),
            "undoes": pa.string(),
            "empties": pa.string(),
            "stepsJson": pa.string(),
        }
    ),
    key="action",
)

ACTION = "memdeckAction"
STEP = "memdeckStep"
SIDE = "memdeckSide"


@cache
def images_of(spec: TableSpec) -> TableSpec:
    """The table that keeps rows of `spec` as they were before, and after, each action."""
    return dataclasses.replace(
        spec,
        name="memdeck_journal_" + spec.name.removeprefix("memdeck_"),
        about=f"Rows of {spec.name} before and after each action, for undo.",
        schema=pa.schema(
            [*spec.schema, (ACTION, pa.string()), (STEP, pa.int64()), (SIDE, pa.string())]
        ),
    )

"""The tables of the journal: a log without text, and the rows that each action changed."""

import dataclasses
from functools import cache

import pyarrow as pa

from memdeck_core.store.tables.spec import TableSpec

ACTION = "memdeckAction"
STEP = "memdeckStep"
SIDE = "memdeckSide"
"""A row version has three more columns: its action, its step, and "before" or "after"."""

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

# This record keeps an older backup or export from bringing erased text back.
ERASURES = TableSpec(
    name="memdeck_erasures",
    about="For each erasure and table, the ids of the rows that went or lost some words.",
    schema=pa.schema(
        {
            "id": pa.string(),
            "kind": pa.string(),
            "table": pa.string(),
            "erased": pa.list_(pa.string()),
            "cut": pa.list_(pa.string()),
            "outlines": pa.list_(pa.string()),
        }
    ),
)


@cache
def row_versions_of(spec: TableSpec) -> TableSpec:
    """Return the table that keeps rows of `spec` as they were before and after each action."""
    labels = [(ACTION, pa.string()), (STEP, pa.int64()), (SIDE, pa.string())]
    return dataclasses.replace(
        spec,
        name="memdeck_journal_" + spec.name.removeprefix("memdeck_"),
        about=f"Rows of {spec.name} before and after each action, for undo.",
        schema=pa.schema([*spec.schema, *labels]),
    )

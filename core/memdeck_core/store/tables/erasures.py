"""Which rows each erasure reached, so that an older file cannot bring their text back."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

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

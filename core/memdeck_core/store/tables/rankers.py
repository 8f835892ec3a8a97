"""The ranker that search uses in place of its own weights."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

APPLIED = "applied"
"""The key of the table's one row."""

RANKERS = TableSpec(
    name="memdeck_rankers",
    about="The tuned ranker that is in effect. It is all numbers.",
    schema=pa.schema({"id": pa.string(), "rankerJson": pa.string()}),
)

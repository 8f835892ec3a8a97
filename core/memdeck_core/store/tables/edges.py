"""What is known about pairs of memories."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

SUPERSEDES = "supersedes"
"""The source replaces the target."""
DISTINCT = "distinct"
"""An operator has said that both are to stay. It holds in either direction."""

EDGES = TableSpec(
    name="memdeck_edges",
    about="Which memory supersedes which, and which pairs are to be kept apart.",
    schema=pa.schema(
        {
            "id": pa.string(),
            "kind": pa.string(),
            "source": pa.string(),
            "target": pa.string(),
            "weight": pa.float64(),
            "scope": pa.string(),
            "timestamp": pa.int64(),
        }
    ),
    scope="scope",
    memory_refs=("source", "target"),
    defaults={"weight": 1.0},
)

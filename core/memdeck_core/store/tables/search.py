"""What search knows of a memory beyond the plugin's row."""

import pyarrow as pa

from memdeck_core.store.spec import VECTOR, VECTOR_TYPE, TableSpec

ATTRIBUTES = TableSpec(
    name="memdeck_attributes",
    about="The kind and labels of memories. The last row for an id counts.",
    schema=pa.schema({"id": pa.string(), "kind": pa.string(), "labelsJson": pa.string()}),
    text=("kind", "labelsJson"),
    memory_refs=("id",),
    defaults={"kind": "", "labelsJson": "[]"},
)

EXPANSIONS = TableSpec(
    name="memdeck_expansions",
    about="Questions that a chat model wrote for memories, by which search also finds them.",
    schema=pa.schema(
        {
            "id": pa.string(),
            "textDigest": pa.string(),
            "question": pa.string(),
            "embeddingModel": pa.string(),
            VECTOR: VECTOR_TYPE,
        }
    ),
    text=("question",),
    memory_refs=("id",),
)

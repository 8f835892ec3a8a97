"""New vectors that wait for the rest, so that an interrupted re-embedding can resume."""

import pyarrow as pa

from memdeck_core.store.spec import VECTOR, VECTOR_TYPE, TableSpec

NEW_VECTORS = TableSpec(
    name="memdeck_new_vectors",
    about="Vectors made by a re-embedding that has not finished.",
    schema=pa.schema(
        {
            "id": pa.string(),
            "textDigest": pa.string(),
            "embeddingModel": pa.string(),
            VECTOR: VECTOR_TYPE,
        }
    ),
    memory_refs=("id",),
)

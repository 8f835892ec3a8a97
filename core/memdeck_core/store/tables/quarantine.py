"""What the write gate held back. The plugin cannot see this table, and no search reads it."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

_TEXT = pa.string()

QUARANTINE = TableSpec(
    name="memdeck_quarantine",
    about="Texts that wait for a person to release or discard them.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "text": _TEXT,
            "scope": _TEXT,
            "status": _TEXT,
            "timestamp": pa.int64(),
            "faultsJson": _TEXT,
            "metadataJson": _TEXT,
        }
    ),
    scope="scope",
    text=("text", "metadataJson"),
    memory_refs=("id",),
    defaults={"status": "quarantined", "faultsJson": "[]", "metadataJson": "{}"},
)

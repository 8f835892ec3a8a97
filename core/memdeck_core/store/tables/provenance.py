"""Where each memory came from. The plugin would wipe this from a row's own metadata."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

_TEXT = pa.string()

PROVENANCE = TableSpec(
    name="memdeck_provenance",
    about="The origin, source turn, confidence and permanence of what the write gate stored.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "origin": _TEXT,
            "session": _TEXT,
            "turn": _TEXT,
            "confidence": pa.float64(),
            "permanence": _TEXT,
        }
    ),
    text=("session", "turn"),
    memory_refs=("id",),
    redact=True,
)

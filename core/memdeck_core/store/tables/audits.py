"""Audits, their samples and their labels. They hold ids, and no stored text."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

_TEXT, _WHOLE = pa.string(), pa.int64()

AUDITS = TableSpec(
    name="memdeck_audits",
    about="How each audit was drawn. A second row of an audit says when it was finished.",
    schema=pa.schema(
        {
            "audit": _TEXT,
            "sequence": _WHOLE,
            "scope": _TEXT,
            "actor": _TEXT,
            "started": _WHOLE,
            "finished": _WHOLE,
            "seed": _WHOLE,
            "size": _WHOLE,
            "recentTurns": _WHOLE,
            "unknownTurns": _WHOLE,
            "recentSkips": _WHOLE,
        }
    ),
    key="audit",
    scope="scope",
)

AUDIT_ITEMS = TableSpec(
    name="memdeck_audit_items",
    about="What each audit asks about: injected memories, passed-over ones, skipped captures.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "audit": _TEXT,
            "item": _TEXT,
            "position": _WHOLE,
            "kind": _TEXT,
            "scope": _TEXT,
            "eventId": _TEXT,
            "memoryId": _TEXT,
            "timestamp": _WHOLE,
            "evidence": _TEXT,
            "source": _TEXT,
            "stratum": _TEXT,
            "stratumSize": _WHOLE,
        }
    ),
    scope="scope",
    memory_refs=("memoryId",),
    event_refs=("eventId",),
)

AUDIT_LABELS = TableSpec(
    name="memdeck_audit_labels",
    about="Every label given in an audit, and by whom. The highest in sequence stands.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "sequence": _WHOLE,
            "audit": _TEXT,
            "item": _TEXT,
            "label": _TEXT,
            "labeller": _TEXT,
            "actor": _TEXT,
            "timestamp": _WHOLE,
            "scope": _TEXT,
            "eventId": _TEXT,
            "memoryId": _TEXT,
        }
    ),
    scope="scope",
    memory_refs=("memoryId",),
    event_refs=("eventId",),
)

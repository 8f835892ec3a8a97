"""The tables of past recalls, and of the audits that judge them."""

import pyarrow as pa

from memdeck_core.store.tables.spec import TableSpec

_TEXT = pa.string()
_INTEGER = pa.int64()

# The next two tables keep the evidence of recalls for when old table versions are gone. Neither
# has `memory_refs`: that an erased memory was once injected stays true, and without its id the
# recalls around it could no longer be told apart.
STAMPS = TableSpec(
    name="memdeck_stamps",
    about="When each memory was recalled, by id.",
    schema=pa.schema({"stamp": _TEXT, "id": _TEXT, "scope": _TEXT, "at": _INTEGER}),
    key="stamp",
    scope="scope",
)

RECALLS = TableSpec(
    name="memdeck_recalls",
    about="Recalls with their query, ids and reply: the agent's as rebuilt, memdeck's as logged.",
    schema=pa.schema(
        {
            "eventId": _TEXT,
            "scope": _TEXT,
            "turn": _INTEGER,
            "step": _INTEGER,
            "purpose": _TEXT,
            "opensTurn": pa.bool_(),
            "searchedAt": _INTEGER,
            "query": _TEXT,
            # This is the whole turn's reply, as a capture stores it, so that erasure finds it.
            "reply": _TEXT,
            "replyStart": _INTEGER,
            "idsJson": _TEXT,
            "scoresJson": _TEXT,
            "evidence": _TEXT,
            "idsSource": _TEXT,
            "replayed": pa.bool_(),
        }
    ),
    key="eventId",
    scope="scope",
    text=("query", "reply"),
    event_refs=("eventId",),
    redact=True,
    defaults={"idsJson": "[]", "scoresJson": "[]"},
)

# The tables of audits hold ids, and no stored text.
AUDITS = TableSpec(
    name="memdeck_audits",
    about="How each audit was drawn. A second row of an audit says when it was finished.",
    schema=pa.schema(
        {
            "audit": _TEXT,
            "sequence": _INTEGER,
            "scope": _TEXT,
            "actor": _TEXT,
            "started": _INTEGER,
            "finished": _INTEGER,
            "seed": _INTEGER,
            "size": _INTEGER,
            "recentTurns": _INTEGER,
            "unknownTurns": _INTEGER,
            "recentSkips": _INTEGER,
            "fixedAt": _INTEGER,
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
            "position": _INTEGER,
            "kind": _TEXT,
            "scope": _TEXT,
            "eventId": _TEXT,
            "memoryId": _TEXT,
            "timestamp": _INTEGER,
            "evidence": _TEXT,
            "source": _TEXT,
            "stratum": _TEXT,
            "stratumSize": _INTEGER,
        }
    ),
    scope="scope",
    memory_refs=("memoryId",),
    event_refs=("eventId",),
)

AUDIT_LABELS = TableSpec(
    name="memdeck_audit_labels",
    about="Every label given in an audit, and by whom. The highest in sequence counts.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "sequence": _INTEGER,
            "audit": _TEXT,
            "item": _TEXT,
            "label": _TEXT,
            "labeller": _TEXT,
            "actor": _TEXT,
            "timestamp": _INTEGER,
            "scope": _TEXT,
            "eventId": _TEXT,
            "memoryId": _TEXT,
        }
    ),
    scope="scope",
    memory_refs=("memoryId",),
    event_refs=("eventId",),
)

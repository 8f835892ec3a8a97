"""The tables in which memdeck keeps what it knows about memories, beyond their own rows."""

import hashlib

import pyarrow as pa

from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, TableSpec

_TEXT = pa.string()


SUPERSEDES = "supersedes"
"""An edge of this kind says that its source replaces its target."""
DISTINCT = "distinct"
"""An edge of this kind, in either direction, says that an operator wants both to stay."""

EDGES = TableSpec(
    name="memdeck_edges",
    about="Which memory supersedes which, and which pairs are to be kept apart.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "kind": _TEXT,
            "source": _TEXT,
            "target": _TEXT,
            "weight": pa.float64(),
            "scope": _TEXT,
            "timestamp": pa.int64(),
        }
    ),
    scope="scope",
    memory_refs=("source", "target"),
    defaults={"weight": 1.0},
)

# This has a table of its own because an agent may overwrite a row's metadata.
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

# The agent cannot see this table, and no search reads it.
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

ATTRIBUTES = TableSpec(
    name="memdeck_attributes",
    about="The kind and labels of memories. The last row for an id counts.",
    schema=pa.schema({"id": _TEXT, "kind": _TEXT, "labelsJson": _TEXT}),
    text=("kind", "labelsJson"),
    memory_refs=("id",),
    defaults={"kind": "", "labelsJson": "[]"},
)

EXPANSIONS = TableSpec(
    name="memdeck_expansions",
    about="Questions that a chat model wrote for memories, by which search also finds them.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "textDigest": _TEXT,
            "question": _TEXT,
            "embeddingModel": _TEXT,
            VECTOR: VECTOR_TYPE,
        }
    ),
    text=("question",),
    memory_refs=("id",),
)

NEW_VECTORS = TableSpec(
    name="memdeck_new_vectors",
    about="The vectors that a re-embedding has made so far, from which it can resume.",
    schema=pa.schema(
        {
            "id": _TEXT,
            "textDigest": _TEXT,
            "embeddingModel": _TEXT,
            VECTOR: VECTOR_TYPE,
        }
    ),
    memory_refs=("id",),
)

APPLIED = "applied"
"""This is the key of the only row of `RANKERS`."""

RANKERS = TableSpec(
    name="memdeck_rankers",
    about="The tuned ranker that is in effect. It is all numbers.",
    schema=pa.schema({"id": _TEXT, "rankerJson": _TEXT}),
)

SCOPE_NAMES = TableSpec(
    name="memdeck_scope_names",
    about="Names that an operator gave to scopes.",
    schema=pa.schema({"scope": _TEXT, "name": _TEXT}),
    key="scope",
    scope="scope",
    text=("name",),
)

DISMISSALS = TableSpec(
    name="memdeck_dismissals",
    about="Findings that were dismissed, by key.",
    schema=pa.schema({"key": _TEXT, "kind": _TEXT, "scope": _TEXT, "timestamp": pa.int64()}),
    key="key",
    scope="scope",
)


def finding_key(kind: str, subject: str) -> str:
    """Return the key under which a finding is listed and dismissed."""
    return hashlib.sha256(f"{kind} {subject}".encode()).hexdigest()[:12]

"""The findings that an operator does not want to see again."""

import hashlib

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

DISMISSALS = TableSpec(
    name="memdeck_dismissals",
    about="Findings that were dismissed, by key.",
    schema=pa.schema(
        {"key": pa.string(), "kind": pa.string(), "scope": pa.string(), "timestamp": pa.int64()}
    ),
    key="key",
    scope="scope",
)


def finding_key(kind: str, subject: str) -> str:
    """Return the key under which a finding is listed and dismissed."""
    return hashlib.sha256(f"{kind} {subject}".encode()).hexdigest()[:12]

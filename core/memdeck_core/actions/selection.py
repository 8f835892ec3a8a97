"""Choosing the memories that a plan is about, and describing them."""

from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from memdeck_core.actions.plan import Change, shell_command
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import Memories, resolve_id

_IDS_IN_A_COMMAND = 20


def select(memories: Memories, references: Iterable[str]) -> pa.Table:
    """The memories with these ids or unambiguous prefixes. An unknown one is an error."""
    ids, wanted = memories.table["id"], set(references)
    known = wanted & set(ids.to_pylist())
    known.update(resolve_id(reference, ids, "memory") for reference in sorted(wanted - known))
    return memories.table.filter(is_in(ids, known))


def changes_for(rows: pa.Table, verb: str, detail: Mapping[str, Any] | None = None) -> list[Change]:
    pairs = zip(rows["id"].to_pylist(), rows["text"].to_pylist(), strict=True)
    return [Change(id_, verb, text or "", detail or {}) for id_, text in pairs]


def command_for(name: str, rows: pa.Table, *options: str) -> str:
    """The shell command that names these memories, or none if they are too many to read."""
    if rows.num_rows > _IDS_IN_A_COMMAND:
        return ""
    return shell_command(name, *rows["id"].to_pylist(), *options)

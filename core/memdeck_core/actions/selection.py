"""Choosing the memories that a plan is about, and describing them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, overload

import pyarrow as pa

from memdeck_core.journal.plan import Change, shell_command
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import Memories, resolve_id

_IDS_IN_A_COMMAND = 20


def select(memories: Memories, references: Iterable[str]) -> pa.Table:
    """The memories with these ids or unambiguous prefixes. An unknown one is an error."""
    ids, wanted = memories.table["id"], set(references)
    encodable = (each for each in wanted if each == each.encode(errors="replace").decode())
    known = set(ids.filter(is_in(ids, encodable)).to_pylist())
    known.update(resolve_id(reference, ids, "memory") for reference in sorted(wanted - known))
    return memories.table.filter(is_in(ids, known))


def changes_for(
    rows: pa.Table, verb: str, detail: Mapping[str, Any] | None = None
) -> Sequence[Change]:
    return _Changes(rows.select(["id", "text"]), verb, detail or {})


@dataclass(frozen=True)
class _Changes(Sequence[Change]):
    """Each is made when it is asked for, since a preview shows a few of many thousands."""

    rows: pa.Table
    verb: str
    detail: Mapping[str, Any]

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    @overload
    def __getitem__(self, place: int) -> Change: ...
    @overload
    def __getitem__(self, place: slice) -> list[Change]: ...
    def __getitem__(self, place: int | slice) -> Change | list[Change]:
        chosen = range(len(self))[place]
        if isinstance(chosen, int):
            return next(iter(replace(self, rows=self.rows.slice(chosen, 1))))
        return list(replace(self, rows=self.rows.take(pa.array(chosen, pa.int64()))))

    def __iter__(self) -> Iterator[Change]:
        pairs = zip(self.rows["id"].to_pylist(), self.rows["text"].to_pylist(), strict=True)
        return (Change(id_, self.verb, text or "", self.detail) for id_, text in pairs)


def command_for(name: str, rows: pa.Table, *options: str) -> str:
    """The shell command that names these memories, or none if they are too many to read."""
    if rows.num_rows > _IDS_IN_A_COMMAND:
        return ""
    return shell_command(name, *rows["id"].to_pylist(), *options)

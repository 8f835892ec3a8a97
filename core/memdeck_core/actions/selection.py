"""Choosing the memories that a plan is about, and describing them in its preview."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, overload

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.errors import RefusedError
from memdeck_core.journal.plan import Change, shell_command
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories, resolve_id
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line

_MOST_IDS_IN_A_COMMAND = 20


def select(memories: Memories, references: Iterable[str]) -> pa.Table:
    """Return the memories with these ids or unambiguous prefixes. An unknown one is an error."""
    all_ids = memories.table["id"]
    wanted = set(references)
    # Arrow refuses half a surrogate pair, which a command line can hold.
    encodable = [each for each in wanted if each == each.encode(errors="replace").decode()]
    ids = set(all_ids.filter(is_in(all_ids, encodable)).to_pylist())
    for prefix in sorted(wanted - ids):
        ids.add(resolve_id(memories.id_at(prefix), all_ids, "memory"))
    return rows_with_ids(memories, ids)


def rows_with_ids(memories: Memories, ids: Iterable[str]) -> pa.Table:
    """Return the memories with exactly these ids, as far as they exist."""
    return memories.table.filter(is_in(memories.table["id"], ids))


def active_rows(memories: Memories, ids: Collection[str]) -> dict[str, Row]:
    """Return the memories by id, and raise if one of them is hidden or gone."""
    columns = ["id", "text", "scope", "status", "visible", "metadataJson"]
    rows = rows_with_ids(memories, ids).select(columns).to_pylist()
    active = {row["id"]: row for row in rows if row["status"] == ACTIVE}
    missing = set(ids) - active.keys()
    if missing:
        raise RefusedError(
            f"The memory {one_line(min(missing), 40)} is no longer active.",
            "Look again, and retry.",
        )
    return active


def by_scope(memories: Memories, scopes: Collection[str] | None) -> Iterator[tuple[str, pa.Table]]:
    """Yield each of these scopes, or of all, that has active memories, with those memories."""
    rows = memories.within(scopes).sort_by("scope")
    start = 0
    for entry in pc.value_counts(rows["scope"]).to_pylist():
        yield entry["values"], rows.slice(start, entry["counts"])
        start += entry["counts"]


def changes_for(
    rows: pa.Table, verb: str, detail: Mapping[str, Any] | None = None
) -> Sequence[Change]:
    """Return one change for each of the rows, all with the same verb and detail."""
    return _LazyChanges(rows.select(["id", "text"]), verb, detail or {})


def command_for(name: str, rows: pa.Table, *options: str) -> str:
    """Return the shell command that names these memories, or "" if they are too many to read."""
    if rows.num_rows > _MOST_IDS_IN_A_COMMAND:
        return ""
    return shell_command(name, *rows["id"].to_pylist(), *options)


@dataclass(frozen=True)
class _LazyChanges(Sequence[Change]):
    """Each change is made when it is asked for, since a preview shows a few of many thousands."""

    rows: pa.Table
    verb: str
    detail: Mapping[str, Any]

    def __len__(self) -> int:
        return int(self.rows.num_rows)

    def __iter__(self) -> Iterator[Change]:
        return self._changes(self.rows)

    @overload
    def __getitem__(self, index: int) -> Change: ...

    @overload
    def __getitem__(self, index: slice) -> list[Change]: ...

    def __getitem__(self, index: int | slice) -> Change | list[Change]:
        chosen = range(len(self))[index]  # A range handles negative and excessive indices.
        if isinstance(chosen, int):
            return next(self._changes(self.rows.slice(chosen, 1)))
        return list(self._changes(self.rows.take(pa.array(chosen, pa.int64()))))

    def _changes(self, rows: pa.Table) -> Iterator[Change]:
        for id_, text in zip(rows["id"].to_pylist(), rows["text"].to_pylist(), strict=True):
            yield Change(id_, self.verb, text or "", self.detail)

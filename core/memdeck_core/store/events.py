"""The events table, in which captures, recalls and feedback are logged."""

import uuid
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store.arrow import filtered, is_in, with_column
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import compact

# These are the values of the column `type`.
CAPTURE = "capture"
RECALL = "recall"
FEEDBACK = "feedback"

# These are the values of a recall's `source`.
MANUAL_SEARCH = "manual-search"
AUTOMATIC_RECALL = "system-transform"

_PROSE_COLUMNS = ("text", "reason", "context")
_NULL_FILLERS = {**EVENTS.defaults, "id": "", "type": "", "scope": "", "timestamp": 0}
_UUID_GROUP_LENGTHS = [8, 4, 4, 4, 12]


class Events:
    """This is a view of one version of the events. Get it with `deck.events()`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def rows(self) -> pa.Table:
        """Return every event, with fillers for nulls, and without the bulky prose columns."""
        return self.read([name for name in EVENTS.schema.names if name not in _PROSE_COLUMNS])

    @cached_property
    def with_text(self) -> pa.Table:
        """Return `rows` with the prose columns too: `text`, `reason` and `context`."""
        rows = self.rows
        prose = self.read(_PROSE_COLUMNS)
        for name in _PROSE_COLUMNS:
            rows = rows.append_column(name, prose[name])
        return rows

    def within(
        self,
        scopes: Collection[str] | None = None,
        *,
        kind: str | None = None,
        since: int | None = None,
        text: bool = False,
    ) -> pa.Table:
        """Return the events of some scopes and one kind from `since` on. `text` adds the prose."""
        return within(self.with_text if text else self.rows, scopes, since, kind=kind)

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Return some columns of `with_text`, without reading the others."""
        rows = self.snapshot.read(columns)
        for name in columns:
            if name in _NULL_FILLERS and rows[name].null_count:
                filler = pa.scalar(_NULL_FILLERS[name], rows[name].type)
                rows = with_column(rows, name, pc.fill_null(rows[name], filler))
        return rows


def within(
    rows: pa.Table,
    scopes: Collection[str] | None,
    since: int | None,
    until: int | None = None,
    *,
    kind: str | None = None,
) -> pa.Table:
    """Return the rows of those scopes and that kind, from `since` on and before `until`."""
    conditions = []
    if scopes is not None:
        conditions.append(is_in(rows["scope"], scopes))
    if kind is not None:
        conditions.append(pc.equal(rows["type"], kind))
    if since is not None:
        conditions.append(pc.greater_equal(rows["timestamp"], float(since)))
    if until is not None:
        conditions.append(pc.less(rows["timestamp"], float(until)))
    return filtered(rows, reduce(pc.and_, conditions)) if conditions else rows


def new_event(
    kind: str, scope: str, timestamp: int, metadata: dict[str, Any], **fields: Any
) -> Row:
    """Return a row for the events table, with the defaults in the fields that are not given."""
    identity = {"id": str(uuid.uuid4()), "type": kind, "scope": scope, "timestamp": timestamp}
    return {**EVENTS.defaults, **identity, "metadataJson": compact(metadata), **fields}


def corrected_form(memory_id: str) -> str:
    """Return the `memoryId` of a `wrong` vote whose memory has been corrected since.

    It matches no memory, so no ranking counts the vote.
    """
    return f"corrected:{memory_id}"


def typed_forms(memory_ids: Iterable[str]) -> set[str]:
    """Return every `memoryId` under which an event may refer to these memories.

    These are the ids, their corrected forms, and a UUID's prefixes of eight characters or more,
    since an agent's feedback is logged with the id as it was typed.
    """
    forms: set[str] = set()
    for memory_id in memory_ids:
        forms.update((memory_id, corrected_form(memory_id)))
        if memory_id and [len(group) for group in memory_id.split("-")] == _UUID_GROUP_LENGTHS:
            forms.update(memory_id[:length] for length in range(8, len(memory_id)))
    return forms

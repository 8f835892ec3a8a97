"""The events table: captures, recalls and feedback."""

import uuid
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property, reduce
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store.arrow import filtered, is_in, with_column
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.plugin import EVENTS
from memdeck_core.text.jsontext import compact

CAPTURE, RECALL, FEEDBACK = "capture", "recall", "feedback"
MANUAL_SEARCH, AUTOMATIC_RECALL = "manual-search", "system-transform"

_PROSE = ("text", "reason", "context")
_NEVER_NULL = {**EVENTS.defaults, "id": "", "type": "", "scope": "", "timestamp": 0}


def new_event(
    kind: str, scope: str, timestamp: int, metadata: dict[str, Any], **fields: Any
) -> Row:
    """A row for the events table, with the plugin's fillers in the fields it does not use."""
    identity = {"id": str(uuid.uuid4()), "type": kind, "scope": scope, "timestamp": timestamp}
    return {**EVENTS.defaults, **identity, "metadataJson": compact(metadata), **fields}


def corrected_form(memory_id: str) -> str:
    """Return the `memoryId` of a `wrong` vote whose memory has been corrected since.

    It matches no memory, so no ranking counts the vote.
    """
    return f"corrected:{memory_id}"


def typed_forms(memory_ids: Iterable[str]) -> set[str]:
    """Return every `memoryId` under which an event may refer to these memories.

    These are the ids, their corrected forms, and their prefixes of eight characters or more,
    which the plugin logs as typed.
    """
    forms = set(memory_ids)
    uuids = [
        id_ for id_ in forms if id_ and [len(part) for part in id_.split("-")] == [8, 4, 4, 4, 12]
    ]
    forms.update([corrected_form(id_) for id_ in forms])
    return forms.union(id_[:length] for id_ in uuids for length in range(8, 36))


def within(
    rows: pa.Table,
    scopes: Collection[str] | None,
    since: int | None,
    until: int | None = None,
    *,
    kind: str | None = None,
) -> pa.Table:
    """The rows of those scopes and that kind, from `since` on and before `until`."""
    tests = []
    if scopes is not None:
        tests.append(is_in(rows["scope"], scopes))
    if kind is not None:
        tests.append(pc.equal(rows["type"], kind))
    if since is not None:
        tests.append(pc.greater_equal(rows["timestamp"], float(since)))
    if until is not None:
        tests.append(pc.less(rows["timestamp"], float(until)))
    return filtered(rows, reduce(pc.and_, tests)) if tests else rows


class Events:
    """A view of one version of the table. Get it with `snapshot.derive(Events)`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot

    @cached_property
    def rows(self) -> pa.Table:
        """Every event in scan order, with fillers for nulls, and without the bulky prose."""
        return self.read([name for name in EVENTS.schema.names if name not in _PROSE])

    @cached_property
    def with_text(self) -> pa.Table:
        """`rows`, with the columns `text`, `reason` and `context` too."""
        rows, prose = self.rows, self.read(_PROSE)
        for name in _PROSE:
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
        return within(self.with_text if text else self.rows, scopes, since, kind=kind)

    def read(self, columns: Sequence[str]) -> pa.Table:
        """Some columns of `with_text`. No other is read."""
        rows = self.snapshot.read(columns)
        for name in columns:
            if name in _NEVER_NULL and rows[name].null_count:
                filler = pa.scalar(_NEVER_NULL[name], rows[name].type)
                rows = with_column(rows, name, pc.fill_null(rows[name], filler))
        return rows

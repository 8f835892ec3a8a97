"""The replies that capture did not store."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.remember import plan_remember
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.journal.plan import Plan
from memdeck_core.recalls.calls import Calls
from memdeck_core.store.arrow import is_in, with_column
from memdeck_core.store.events import CAPTURE
from memdeck_core.store.memories import resolve_id
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

NO_SIGNAL = "no-positive-signal"
_ORIGIN = "skippedEvent"
"""The metadata key by which a memory names the skip that it was made from."""
_COLUMNS = ["id", "scope", "sessionID", "timestamp", "skipReason", "text"]


@dataclass(frozen=True)
class Skip:
    event_id: str
    scope: str
    timestamp: int
    reason: str
    text: str
    message: str | None
    """What the user had said, if the conversation can still be read."""
    stored_as: str | None
    """The memory that an operator has since made of it."""


def skip_rows(deck: Deck, scope: str | None = None, since: int | None = None) -> pa.Table:
    """Skips worth reading, newest first: not empty, and a session's same reply only once."""
    scopes = None if scope is None else [scope]
    rows = deck.events().within(scopes, kind=CAPTURE, since=since, text=True)
    has_text = pc.not_equal(pc.utf8_trim_whitespace(rows["text"]), "")
    rows = rows.filter(pc.and_(pc.equal(rows["outcome"], "skipped"), has_text)).select(_COLUMNS)
    rows = _dated(rows).sort_by([("timestamp", "ascending"), ("id", "ascending")])
    places = rows.append_column("place", pa.array(np.arange(rows.num_rows)))
    first = places.group_by(["scope", "sessionID", "text"]).aggregate([("place", "min")])
    return rows.take(np.sort(first["place_min"].to_numpy())[::-1])


def describe_skips(deck: Deck, rows: pa.Table) -> list[Skip]:
    """Some of `skip_rows`, each with its user's message."""
    calls, stored = Calls(deck), stored_skips(deck)
    skips = []
    for row in rows.select(_COLUMNS).to_pylist():
        moment = int(row["timestamp"])
        turn = calls.turn_at(row["sessionID"], moment)
        skips.append(
            Skip(
                event_id=row["id"],
                scope=row["scope"],
                timestamp=moment,
                reason=row["skipReason"],
                text=row["text"],
                message=turn.query if turn else None,
                stored_as=stored.get(row["id"]),
            )
        )
    return skips


def skips_by_id(deck: Deck, event_ids: Collection[str]) -> dict[str, Skip]:
    """Those whose event, and its text, the store still holds."""
    rows = deck.events().with_text
    rows = rows.filter(pc.and_(is_in(rows["id"], event_ids), pc.not_equal(rows["text"], "")))
    return {skip.event_id: skip for skip in describe_skips(deck, _dated(rows))}


def find_skip(deck: Deck, reference: str) -> Skip:
    """By its event's id, or an unambiguous prefix of that."""
    try:
        event_id = resolve_id(reference, skip_rows(deck)["id"], "skipped capture")
    except NotFoundError:
        raise NotFoundError(
            f"No skipped capture has an id that begins with '{one_line(reference, 60)}'.",
            "`memdeck audit skips` lists them.",
        ) from None
    return skips_by_id(deck, [event_id])[event_id]


def stored_skips(deck: Deck) -> dict[str, str]:
    """The id of the memory that was made from each skip, by the skip's event."""
    table = deck.memories().table
    made = table.filter(pc.match_substring(table["metadataJson"], _ORIGIN))
    pairs = made.select(["id", "metadataJson"]).to_pylist()
    return {str((parse_object(r["metadataJson"]) or {}).get(_ORIGIN)): r["id"] for r in pairs}


def plan_keep(deck: Deck, skip: Skip, text: str | None = None, category: str = "fact") -> Plan:
    """Store a missed capture as a memory, in the operator's words if they are given."""
    if stored_as := stored_skips(deck).get(skip.event_id):
        return Plan("remember", "Store 1 memory", notes=[f"It is already stored, as {stored_as}."])
    wording = skip.text if text is None else text
    return plan_remember(deck, wording, skip.scope, category, **{_ORIGIN: skip.event_id})


def _dated(rows: pa.Table) -> pa.Table:
    """With 0 for a time that is not one."""
    times = rows["timestamp"]
    return with_column(rows, "timestamp", pc.if_else(pc.less(pc.abs(times), 2.0**62), times, 0.0))

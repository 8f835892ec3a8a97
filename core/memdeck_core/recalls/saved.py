"""memdeck's table of recalls.

It holds the agent's recalls as they were rebuilt, saved before their evidence went. It also holds
memdeck's own recalls, which are logged whole so that they never have to be rebuilt.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import pyarrow as pa

from memdeck_core.adapter.recalls import Call, Evidence, InjectedIds, Provenance, Purpose
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.store.arrow import with_column
from memdeck_core.store.events import AUTOMATIC_RECALL, MANUAL_SEARCH, RECALL, new_event
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import as_text, compact

_KNOWN_PURPOSES = set(Purpose) - {Purpose.UNKNOWN}


class SavedRecalls:
    """One version of the table, to look up by event."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def rows(self, event_ids: Collection[str]) -> dict[str, Row]:
        """Return the rows of those of these events that have one, by event id."""
        indices = [self._row_indices[id_] for id_ in event_ids if id_ in self._row_indices]
        if not indices:
            return {}
        return {row["eventId"]: row for row in self._snapshot.read().take(indices).to_pylist()}

    @cached_property
    def _row_indices(self) -> dict[str, int]:
        event_ids = self._snapshot.read(["eventId"])["eventId"].to_pylist()
        return {event_id: index for index, event_id in enumerate(event_ids)}


def saved_recalls(deck: Deck) -> SavedRecalls:
    """Return the latest version of the table."""
    return deck.store.snapshot(RECALLS).derive(SavedRecalls)


# From recalls to rows, and back


def call_columns(call: Call) -> Row:
    """Return the columns that describe a call.

    The whole turn's reply is stored, as a capture stores it, so that an erasure finds it.
    """
    is_end_of_turn = call.reply and call.turn_text.endswith(call.reply)
    whole_reply = call.turn_text if is_end_of_turn else call.reply
    return {
        "eventId": call.event_id,
        "scope": call.scope,
        "turn": call.turn,
        "step": call.step,
        "purpose": call.purpose.value,
        "opensTurn": call.opens_turn,
        "searchedAt": call.searched_at,
        "query": call.query,
        "reply": whole_reply,
        "replyStart": len(whole_reply or "") - len(call.reply or ""),
    }


def injected_columns(injected: InjectedIds) -> Row:
    """Return the columns that say what a recall injected."""
    return {
        "idsJson": compact(injected.ids),
        "scoresJson": compact(injected.scores),
        "evidence": injected.evidence.value,
        "idsSource": injected.source.name,
        "replayed": injected.replayed,
    }


def read_injected(row: Row) -> InjectedIds | None:
    """Return what a row says was injected, or None if an import or a newer memdeck garbled it."""
    try:
        return InjectedIds(
            ids=tuple(map(str, json.loads(row["idsJson"]))),
            evidence=Evidence(row["evidence"]),
            source=Provenance[row["idsSource"]],
            replayed=bool(row["replayed"]),
            scores=tuple(json.loads(row["scoresJson"])),
        )
    except (ValueError, KeyError, TypeError):
        return None


def with_saved_row(call: Call, row: Row) -> Call:
    """Return the call with whatever its saved row knows.

    Saved text beats the conversation's, which still holds anything that has been erased since.
    """
    source = Provenance.LOG if row["evidence"] == Evidence.LOGGED else Provenance.SAVED
    if row["purpose"] in _KNOWN_PURPOSES:
        call = replace(
            call,
            turn=row["turn"] or call.turn,
            step=row["step"],
            purpose=Purpose(row["purpose"]),
            opens_turn=bool(row["opensTurn"]) and not call.is_manual,
            searched_at=row["searchedAt"] or call.searched_at,
        )
    if row["query"] not in (None, call.query):
        call = replace(call, query=row["query"], query_source=source)
    reply = row["reply"]
    start = row["replyStart"]
    # A line break comes before each step's text, unless an erasure has changed the reply.
    if reply and start and reply[start - 1 : start] == "\n":
        reply = reply[start:]
    if reply not in (None, call.reply):
        call = replace(call, reply=reply, reply_source=source, turn_text="")
    return call


# Logging memdeck's own recalls


def recall_rows(
    deck: Deck,
    scope: str,
    query: str,
    results: Sequence[tuple[str, float]],
    *,
    session_id: str = "",
    manual: bool = False,
    withheld: Sequence[str] = (),
) -> tuple[Row, Row]:
    """Return the event for a recall, and the row that holds its query and its ids and scores."""
    now = deck.now()
    source = MANUAL_SEARCH if manual else AUTOMATIC_RECALL
    metadata: dict[str, object] = {"source": source}
    if withheld:
        metadata["withheld"] = list(withheld)
    event = new_event(
        RECALL,
        scope,
        now,
        metadata,
        source=source,
        sessionID=session_id,
        resultCount=len(results),
        injected=bool(results) and not manual,
    )
    injected = InjectedIds(
        ids=tuple(memory_id for memory_id, _ in results),
        evidence=Evidence.LOGGED,
        source=Provenance.LOG,
        replayed=True,
        scores=tuple(float(score) for _, score in results),
    )
    row = {
        "eventId": event["id"],
        "scope": scope,
        "step": 0,
        "purpose": Purpose.CHAT.value,
        "opensTurn": True,
        "searchedAt": now,
        "query": as_text(query),
        **injected_columns(injected),
    }
    return event, row


def write_recalls(deck: Deck, pairs: Sequence[tuple[Row, Row]]) -> None:
    """Store what `recall_rows` made, in two commits however many there are."""
    # In this order, a crash between the two leaves only rows that nothing refers to.
    deck.store.table(RECALLS).append([row for _, row in pairs])
    deck.store.table(EVENTS).append([event for event, _ in pairs])


def report_reply(deck: Deck, event_id: str, reply: str) -> None:
    """Add what the agent went on to say to a recall that memdeck logged."""

    def with_reply(rows: pa.Table) -> pa.Table:
        return with_column(rows, "reply", pa.repeat(as_text(reply), rows.num_rows))

    with deck.store.writing():
        row = saved_recalls(deck).rows([event_id]).get(event_id)
        if row is None or row["evidence"] != Evidence.LOGGED:
            raise NotFoundError(
                f"memdeck logged no recall with the id '{one_line(event_id, 60)}'.",
                "Give the id that the recall returned.",
            )
        deck.store.table(RECALLS).rewrite([event_id], with_reply)

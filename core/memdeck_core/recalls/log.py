"""Logging memdeck's own recalls whole, so that none of them has to be rebuilt."""

from collections.abc import Sequence

import pyarrow as pa

from memdeck_core.adapter.recalls import Answer, Evidence, Purpose, Source
from memdeck_core.adapter.transcripts import as_text
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.recalls.saved import answer_columns, saved_recalls
from memdeck_core.store.arrow import with_column
from memdeck_core.store.events import AUTOMATIC_RECALL, MANUAL_SEARCH, RECALL, new_event
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import one_line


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
    """The plugin's event, and the row that holds the query and each (id, score) beside it."""
    source, now = MANUAL_SEARCH if manual else AUTOMATIC_RECALL, deck.now()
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
    ids, scores = tuple(id_ for id_, _ in results), tuple(float(score) for _, score in results)
    row = {
        "eventId": event["id"],
        "scope": scope,
        "step": 0,
        "purpose": Purpose.CHAT.value,
        "opensTurn": True,
        "searchedAt": now,
        "query": as_text(query),
        **answer_columns(Answer(ids, Evidence.LOGGED, Source.LOG, True, scores)),
    }
    return event, row


def write_recalls(deck: Deck, pairs: Sequence[tuple[Row, Row]]) -> None:
    """Store what `recall_rows` made, in two commits however many there are."""
    # In this order, a crash between the two leaves rows that nothing refers to.
    deck.store.table(RECALLS).append([row for _, row in pairs])
    deck.store.table(EVENTS).append([event for event, _ in pairs])


def report_reply(deck: Deck, event_id: str, reply: str) -> None:
    """Add what the agent went on to say to a recall that memdeck logged."""
    with deck.store.writing():
        row = saved_recalls(deck).rows([event_id]).get(event_id)
        if row is None or row["evidence"] != Evidence.LOGGED:
            raise NotFoundError(
                f"memdeck logged no recall with the id '{one_line(event_id, 60)}'.",
                "Give the id that the recall returned.",
            )
        deck.store.table(RECALLS).rewrite(
            [event_id],
            lambda rows: with_column(rows, "reply", pa.repeat(as_text(reply), rows.num_rows)),
        )

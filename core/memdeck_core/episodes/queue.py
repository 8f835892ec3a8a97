"""The queue of messages, and when a batch of them is due."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import pyarrow as pa

from memdeck_core.clock import MINUTE
from memdeck_core.config.sections import EpisodeSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import Message
from memdeck_core.episodes.rows import next_sequence, rows_where
from memdeck_core.store.arrow import with_column
from memdeck_core.store.tables.episodes import QUEUE
from memdeck_core.store.tables.spec import Row

_FEWEST_FOR_AGE = 5


@dataclass(frozen=True)
class Batch:
    """The oldest messages of one conversation."""

    rows: list[Row]
    closed: bool
    """No more will join them, so the last segment is stored too."""
    full: bool
    """It is stored even if it is all one topic."""


def add_messages(
    deck: Deck, conversation: str, scope: str, messages: Sequence[Message], *, flushed: bool = False
) -> None:
    """One append, and durable on return. It reads nothing and calls no model."""
    rows = queue_rows(deck, conversation, scope, messages)
    deck.store.table(QUEUE).append([{**row, "flushed": flushed} for row in rows])


def queue_rows(deck: Deck, conversation: str, scope: str, messages: Sequence[Message]) -> list[Row]:
    shared = {"conversation": conversation, "scope": scope, "receivedAt": deck.now()}
    return [
        {
            **shared,
            "id": str(uuid.uuid4()),
            "role": message.role,
            "text": message.content,
            "timestamp": message.timestamp,
            "sequence": sequence,
        }
        for sequence, message in enumerate(messages, next_sequence())
    ]


def flush(deck: Deck, conversation: str | None = None) -> int:
    """Make what is queued due now, and say how many messages that is. A fence stays up."""
    ids = rows_where(deck, QUEUE, conversation=conversation)["id"].to_pylist()
    mark(deck, ids, "flushed")
    return len(ids)


def mark(deck: Deck, ids: list[str], column: str) -> None:
    if ids:
        deck.store.table(QUEUE).rewrite(
            ids, lambda rows: with_column(rows, column, pa.repeat(True, rows.num_rows))
        )


def due_batch(deck: Deck, queued: pa.Table) -> Batch | None:
    """`queued` holds the rows of one conversation."""
    if not queued.num_rows:
        return None
    settings, now = deck.settings.own(EpisodeSettings), deck.now()
    most = 2 * settings.batch
    ahead = queued.sort_by([("sequence", "ascending"), ("id", "ascending")])[: most + 1].to_pylist()
    thread = list(takewhile(lambda row: _thread(row) == _thread(ahead[0]), ahead))
    rows = thread[:most]
    if len(thread) > most:
        return Batch(rows, closed=False, full=True)
    is_quiet = now - rows[-1]["receivedAt"] >= settings.quiet_seconds * 1000
    if len(thread) < len(ahead) or is_quiet or rows[-1]["flushed"]:
        return Batch(rows, closed=True, full=True)
    if flushed := [place for place, row in enumerate(rows, 1) if row["flushed"]]:
        return Batch(rows[: flushed[-1]], closed=True, full=True)
    if len(rows) == most or _is_worth_a_look(rows, settings, now):
        return Batch(rows, closed=False, full=len(rows) == most)
    return None


def _thread(row: Row) -> tuple[str, str]:
    return row["scope"], row["session"]


def _is_worth_a_look(rows: list[Row], settings: EpisodeSettings, now: int) -> bool:
    """What was examined and left waits for half a batch more, so a long topic costs few calls."""
    new = sum(not row["examined"] for row in rows)
    if new < len(rows) and new < settings.batch // 2:
        return False
    is_old = 0 < settings.age_minutes * MINUTE < now - rows[0]["timestamp"]
    return len(rows) >= settings.batch or (is_old and len(rows) >= _FEWEST_FOR_AGE)

"""The retrievals of episodes and facts, as an audit draws and shows them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.audit.model import EPISODE, FACT, Item, Kind
from memdeck_core.clock import HOUR
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import Message, messages_of
from memdeck_core.episodes.rows import rows_where, rows_with_ids
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE, RETRIEVALS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import Row, TableSpec
from memdeck_core.text.quotes import REDACTED

TOP = 2
"""How many episodes, and facts, of a retrieval are judged. It returns up to its limit however
poor the match, so a rate over all of them would only measure the limit."""

_TABLES = {EPISODE: EPISODES, FACT: FACTS}
_LONGEST_PAUSE = HOUR


@dataclass(frozen=True)
class Retrieval:
    event_id: str
    timestamp: int
    top: tuple[tuple[str, str], ...]
    """The stratum and the id of each of its first episodes and facts, less the erased."""

    def items(self, number: int) -> Iterator[Item]:
        for place, (stratum, id_) in enumerate(self.top, 1):
            name = f"r{number}.{place}"
            yield Item(name, Kind.RETRIEVAL, self.event_id, id_, self.timestamp, stratum=stratum)


@dataclass(frozen=True)
class Retrieved:
    """An episode or a fact as it is now, or as it was when it was deleted."""

    text: str
    remarks: tuple[str, ...]


def recent_retrievals(deck: Deck, scope: str, since: int | None) -> Iterator[Retrieval]:
    """Newest first. What was deleted since still counts, or a clean-up would flatter the rates."""
    rows = rows_where(deck, RETRIEVALS, scope=scope)
    is_known = pc.not_equal(pc.fill_null(rows["query"], REDACTED), REDACTED)
    rows = rows.filter(pc.and_(is_known, pc.greater_equal(rows["timestamp"], since or 0)))
    if not rows.num_rows:
        return
    known = {
        id_
        for spec in _TABLES.values()
        for holder in (spec, row_versions_of(spec))
        for id_ in deck.store.snapshot(holder).read(["id"])["id"].to_pylist()
    }
    rows = rows.sort_by([("timestamp", "descending"), ("sequence", "descending")])
    for batch in rows.select(["id", "timestamp", "episodes", "facts"]).to_batches(1024):
        for row in batch.to_pylist():
            ranked = ((EPISODE, row["episodes"]), (FACT, row["facts"]))
            top = [(kind, id_) for kind, ids in ranked for id_ in ids[:TOP] if id_ in known]
            if top:
                yield Retrieval(row["id"], row["timestamp"], tuple(top))


def asked_and_answered(deck: Deck, retrieval: str) -> tuple[str | None, str | None]:
    """The query, and what the assistant said next in that conversation, each if it is known."""
    for row in rows_where(deck, RETRIEVALS, id=retrieval).to_pylist():
        asked = row["timestamp"]
        replies = (
            message
            for message in _said_since(deck, row["conversation"], asked)
            if message.role == "assistant" and asked <= message.timestamp <= asked + _LONGEST_PAUSE
        )
        reply = min(replies, key=lambda message: message.timestamp, default=None)
        return row["query"], reply.content if reply else None
    return None, None


def retrieved(deck: Deck, items: Iterable[Item]) -> dict[str, Retrieved]:
    """By id. Those that were erased are missing."""
    ids, found = {item.memory_id or "" for item in items}, {}
    for stratum, spec in _TABLES.items():
        for holder, remarks in ((row_versions_of(spec), ("deleted since",)), (spec, ())):
            for row in rows_with_ids(deck, holder, ids).to_pylist():
                ended = ("no longer holds",) * (row.get("invalidAt") is not None)
                found[row["id"]] = Retrieved(_text(spec, row), (stratum, *(remarks or ended)))
    return found


def _text(spec: TableSpec, row: Row) -> str:
    return f"{row['title']}: {row['text']}" if spec is EPISODES else str(row["text"])


def _said_since(deck: Deck, conversation: str, moment: int) -> Iterator[Message]:
    def later(spec: TableSpec, column: str) -> list[Row]:
        rows: pa.Table = rows_where(deck, spec, conversation=conversation)
        return list(rows.filter(pc.greater_equal(rows[column], moment)).to_pylist())

    for episode in later(EPISODES, "endAt"):
        yield from messages_of(episode)
    for row in later(QUEUE, "timestamp"):
        yield Message(row["role"], row["text"], row["timestamp"])

"""The job that turns a batch of queued messages into episodes."""

import uuid

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.episodes import queue
from memdeck_core.episodes.cuts import Cut, cut_by_likeness, cut_by_model
from memdeck_core.episodes.model import Message
from memdeck_core.episodes.rows import next_sequence, rows_where, unchanged
from memdeck_core.episodes.vectors import embedding_columns
from memdeck_core.models.chat import Chat
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import EPISODES, QUEUE
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import Row


def segment(deck: Deck, chat: Chat | None, conversation: str) -> None:
    """Episodes are saved first and their messages dropped after, so a crash loses none."""
    drop_stored(deck)
    batch = queue.due_batch(deck, rows_where(deck, QUEUE, conversation=conversation))
    if batch is None:
        return
    messages = [Message(row["role"], row["text"], row["timestamp"]) for row in batch.rows]
    earlier = rows_where(deck, EPISODES, conversation=conversation, scope=batch.rows[0]["scope"])
    previous = earlier.select(["id", "text", "sequence"]).sort_by("sequence")[-1:].to_pylist()
    if chat:
        cuts = cut_by_model(chat, messages, "".join(row["text"] for row in previous))
    else:
        cuts = cut_by_likeness(deck, messages)
    if not (batch.closed or (batch.full and len(cuts) == 1)):
        cuts.pop()  # The last topic may still be going on.
    episodes = _episode_rows(deck, batch.rows, cuts)
    ids, taken = [row["id"] for row in batch.rows], sum(cut.count for cut in cuts)
    with deck.store.writing():
        # A worker that lost its fence, or was overtaken by an erasure, must save nothing.
        drop_stored(deck)
        if unchanged(deck, QUEUE, batch.rows) and unchanged(deck, EPISODES, previous):
            deck.store.table(EPISODES).append(episodes)
            deck.store.table(QUEUE).delete(ids[:taken])
            queue.mark(deck, ids[taken:], "examined")


def stored_among(deck: Deck, message_ids: list[str]) -> set[str]:
    """Those that are in an episode, even one that has been deleted."""
    found: set[str] = set()
    for spec in (EPISODES, row_versions_of(EPISODES)):
        held = pc.list_flatten(deck.store.snapshot(spec).read(["messageIds"])["messageIds"])
        found.update(held.filter(is_in(held, message_ids)).to_pylist())
    return found


def drop_stored(deck: Deck) -> None:
    """Finish for a worker that died between its two commits."""
    if stored := stored_among(deck, deck.store.snapshot(QUEUE).read(["id"])["id"].to_pylist()):
        deck.store.table(QUEUE).delete(stored)


def _episode_rows(deck: Deck, queued: list[Row], cuts: list[Cut]) -> list[Row]:
    embeddings = embedding_columns(deck, [cut.summary for cut in cuts])
    rows, start = [], 0
    for sequence, (cut, embedding) in enumerate(
        zip(cuts, embeddings, strict=True), next_sequence()
    ):
        own, start = queued[start : start + cut.count], start + cut.count
        times = [row["timestamp"] for row in own]
        rows.append(
            {
                "id": str(uuid.uuid4()),
                "conversation": own[0]["conversation"],
                "scope": own[0]["scope"],
                "title": cut.title,
                "text": cut.summary,
                "surprise": cut.surprise,
                "madeBy": cut.made_by,
                "messageIds": [row["id"] for row in own],
                "roles": [row["role"] for row in own],
                "contents": [row["text"] for row in own],
                "times": times,
                "startAt": min(times),
                "endAt": max(times),
                "createdAt": deck.now(),
                "sequence": sequence,
                **embedding,
            }
        )
    return rows

"""Reviews: a retrieval queues one, and a chat model or the operator gives the rating."""

import uuid
from collections import defaultdict
from collections.abc import Iterable

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.browsing import resolve
from memdeck_core.episodes.model import messages_of
from memdeck_core.episodes.ratings import rating_row, ratings
from memdeck_core.episodes.rows import next_sequence, rows_where
from memdeck_core.episodes.vocabulary import Label
from memdeck_core.models.chat import Chat
from memdeck_core.store.arrow import is_in
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.episodes import EPISODES, RATINGS, RETRIEVALS

RATING_OF_LABEL = {"relevant": "good", "noise": "again", "misleading": "again"}
"""Noise is not "hard", which would strengthen the episode."""

_EPISODES_AT_A_TIME = 20
_MESSAGES_SHOWN = 40
_QUERIES_SHOWN = 5
_QUERY_CHARS = 500


def queue_review(deck: Deck, query: str, episode_ids: list[str]) -> None:
    """A read-only store still answers, and queues nothing."""
    if deck.store.read_only or not episode_ids:
        return
    with deck.store.writing():  # So that none is queued for an episode that was just erased.
        rows = [
            {**episode, "id": str(uuid.uuid4()), "subject": episode["id"]}
            for episode in _episodes(deck, episode_ids)
            .select(["id", "conversation", "scope"])
            .to_pylist()
        ]
        asked = {"query": query, "sequence": next_sequence()}
        deck.store.table(RETRIEVALS).append([row | asked for row in rows])


def reviewable(retrievals: pa.Table, episodes: pa.Table) -> pa.Table:
    """The retrievals after which their conversation has a new episode, to judge them by."""
    latest = episodes.group_by("conversation").aggregate([("sequence", "max")])
    places = pc.index_in(retrievals["conversation"], latest["conversation"].combine_chunks())
    return retrievals.filter(pc.less(retrievals["sequence"], latest["sequence_max"].take(places)))


def review(deck: Deck, chat: Chat, conversation: str) -> None:
    episodes = rows_where(deck, EPISODES, conversation=conversation)
    waiting = reviewable(rows_where(deck, RETRIEVALS, conversation=conversation), episodes)
    subjects = pc.unique(waiting["subject"])[:_EPISODES_AT_A_TIME].to_pylist()
    waiting = waiting.filter(is_in(waiting["subject"], subjects)).sort_by("sequence")
    queries = defaultdict(list)
    for row in waiting.to_pylist():
        queries[row["subject"]].append(row["query"])
    given: dict[str, str] = {}
    if due := _due(deck, queries):
        since = episodes.filter(pc.greater(episodes["sequence"], waiting["sequence"][0]))
        given = _ask(chat, due, queries, since.sort_by("sequence"))
    with deck.store.writing():
        still = deck.store.snapshot(RETRIEVALS).read()
        still = still.filter(is_in(still["id"], waiting["id"].to_pylist())).sort_by("sequence")
        last = {row["subject"]: row["query"] for row in still.to_pylist()}
        rated = _due(deck, given.keys() & last.keys())
        rows = [rating_row(deck, row, given[row["id"]], last[row["id"]]) for row in rated]
        deck.store.table(RATINGS).append(rows)
        deck.store.table(RETRIEVALS).delete(still["id"].to_pylist())


def give_label(deck: Deck, references: Iterable[str], label: Label) -> list[Row]:
    """The operator's word on episodes or facts. It settles any review that an episode awaits."""
    with deck.store.writing():
        subjects = [row for rows in resolve(deck, references).values() for row in rows]
        waiting = deck.store.snapshot(RETRIEVALS).read().sort_by("sequence")
        waiting = waiting.filter(is_in(waiting["subject"], [row["id"] for row in subjects]))
        last = {row["subject"]: row["query"] for row in waiting.to_pylist()}
        rating = RATING_OF_LABEL[label]
        rows = [rating_row(deck, row, rating, last.get(row["id"], ""), label) for row in subjects]
        deck.store.table(RATINGS).append(rows)
        deck.store.table(RETRIEVALS).delete(waiting["id"].to_pylist())
    return rows


def _episodes(deck: Deck, ids: Iterable[str]) -> pa.Table:
    rows = deck.store.snapshot(EPISODES).read()
    return rows.filter(is_in(rows["id"], ids))


def _due(deck: Deck, ids: Iterable[str]) -> list[Row]:
    """Those that still exist, and were last reviewed at least a day ago."""
    rated, now = ratings(deck), deck.now()
    rows = _episodes(deck, ids).to_pylist()
    return [row for row in rows if now - rated.history(row)[-1].reviewed_at >= DAY]


def _ask(
    chat: Chat, due: list[Row], queries: dict[str, list[str]], since: pa.Table
) -> dict[str, str]:
    messages = [m for row in since[:_MESSAGES_SHOWN].to_pylist() for m in messages_of(row)]
    memories = [
        {
            "memory_id": row["id"],
            "summary": row["text"],
            "queries": [
                prompts.masked_start(query, _QUERY_CHARS)
                for query in list(dict.fromkeys(queries[row["id"]]))[:_QUERIES_SHOWN]
            ],
        }
        for row in due
    ]
    data = {"conversation": prompts.shown(messages[:_MESSAGES_SHOWN]), "memories": memories}
    shape = prompts.at_most(len(due), prompts.Review)
    answer = chat.ask(prompts.REVIEW, data, shape, max_tokens=2048).value
    return {each.memory_id: each.rating for each in reversed(answer.ratings)}

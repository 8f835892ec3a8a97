"""The job in which a chat model rates the episodes that were retrieved."""

from collections import defaultdict
from collections.abc import Iterable
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.model import messages_of
from memdeck_core.episodes.ratings import rating_row, ratings
from memdeck_core.episodes.retrieval_log import awaiting_review, end_wait
from memdeck_core.episodes.rows import rows_where, rows_with_ids
from memdeck_core.models.chat import Chat
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import EPISODES, RATINGS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.secrets import masked_start

_EPISODES_AT_A_TIME = 20
_MESSAGES_SHOWN = 40
_QUERIES_SHOWN = 5
_QUERY_CHARS = 500
_WORST_TO_BEST = ("again", "hard", "good", "easy")


def reviewable(deck: Deck, conversation: str | None) -> pa.Table:
    """Those of `awaiting_review` whose conversation has a newer episode, to judge them by."""
    waiting = awaiting_review(deck, conversation)
    episodes = deck.store.snapshot(EPISODES).read(["conversation", "sequence"])
    latest = episodes.group_by("conversation").aggregate([("sequence", "max")])
    places = pc.index_in(waiting["conversation"], latest["conversation"].combine_chunks())
    return waiting.filter(pc.less(waiting["sequence"], latest["sequence_max"].take(places)))


def review(deck: Deck, chat: Chat, conversation: str) -> None:
    waiting = reviewable(deck, conversation)
    subjects = pc.unique(waiting["subject"])[:_EPISODES_AT_A_TIME].to_pylist()
    waiting = waiting.filter(is_in(waiting["subject"], subjects))
    queries = defaultdict(list)
    for row in waiting.to_pylist():
        queries[row["subject"]].append(row["query"] or "")
    given: dict[str, str] = {}
    if due := _due(deck, queries):
        episodes = rows_where(deck, EPISODES, conversation=conversation)
        since = episodes.filter(pc.greater(episodes["sequence"], waiting["sequence"][0]))
        given = _ask(chat, due, queries, since.sort_by("sequence"))
    with deck.store.writing():
        # Read again: a label, another worker or an erasure may have come in between.
        still = awaiting_review(deck, conversation)
        asked = is_in(still["id"], waiting["id"].to_pylist())
        still = still.filter(pc.and_(asked, is_in(still["subject"], subjects)))
        last = {row["subject"]: row["query"] for row in still.to_pylist()}
        rated = _due(deck, given.keys() & last.keys())
        rows = [rating_row(deck, row, given[row["id"]], query=last[row["id"]]) for row in rated]
        deck.store.table(RATINGS).append(rows)
        end_wait(deck, still)


def _due(deck: Deck, ids: Iterable[str]) -> list[Row]:
    """Those that still exist, and were last reviewed at least a day ago."""
    rated, now = ratings(deck), deck.now()
    rows = rows_with_ids(deck, EPISODES, ids).to_pylist()
    return [row for row in rows if now - rated.history(row)[-1].reviewed_at >= DAY]


def _ask(
    chat: Chat, due: list[Row], queries: dict[str, list[str]], since: pa.Table
) -> dict[str, str]:
    """Return each episode's rating. Where the conversation is read in parts, the best counts."""
    messages = [m for row in since[:_MESSAGES_SHOWN].to_pylist() for m in messages_of(row)]
    memories = [_shown(chat, row, queries[row["id"]]) for row in due]
    best: dict[str, str] = {}
    while memories:
        group = prompts.first_within(chat.context_tokens // 3, memories)
        memories = memories[len(group) :]
        ask = partial(_rate, chat, group)
        for given in prompts.ask_in_parts(chat, messages[:_MESSAGES_SHOWN], ask):
            for memory_id, rating in given.items():
                earlier = best.get(memory_id, rating)
                best[memory_id] = max(earlier, rating, key=_WORST_TO_BEST.index)
    return best


def _shown(chat: Chat, episode: Row, queries: list[str]) -> dict[str, Any]:
    distinct = list(dict.fromkeys(queries))[:_QUERIES_SHOWN]
    masked = [masked_start(query, _QUERY_CHARS) for query in distinct]
    return {
        "memory_id": episode["id"],
        "summary": episode["text"],
        "queries": prompts.first_within(chat.context_tokens // 4, masked),
    }


def _rate(chat: Chat, memories: list[dict[str, Any]], messages: prompts.Shown) -> dict[str, str]:
    data = {"conversation": messages, "memories": memories}
    shape = prompts.at_most(len(memories), prompts.Review)
    answer = chat.ask(prompts.REVIEW, data, shape, max_tokens=2048).value
    return {each.memory_id: each.rating for each in reversed(answer.ratings)}

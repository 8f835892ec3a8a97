"""Rating the episodes that were retrieved: a chat model's reviews, and an operator's labels.

Throughout, `waiting` is a table of rows from `awaiting_review`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.episodes import prompts
from memdeck_core.episodes.decay import current_ratings, rating_row
from memdeck_core.episodes.model import messages_of
from memdeck_core.episodes.retrieval import awaiting_review
from memdeck_core.episodes.tables import resolve_references, rows_where, rows_with_ids
from memdeck_core.episodes.vocabulary import Label
from memdeck_core.journal.applying import apply
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.row_versions import assign
from memdeck_core.journal.steps import Insert, Step, Update
from memdeck_core.models.chat import Chat
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import EPISODES, FACTS, RATINGS, RETRIEVALS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.secrets import masked_start

_EPISODES_AT_A_TIME = 20
_MESSAGES_SHOWN = 40
_QUERIES_SHOWN = 5
_QUERY_CHARS = 500
_WORST_TO_BEST = ("again", "hard", "good", "easy")
_RATING_OF_LABEL = {"relevant": "good", "noise": "again", "misleading": "again"}
"""Noise does not count as "hard", because that rating would strengthen the episode."""


# A model's reviews


def reviewable(deck: Deck, conversation: str | None) -> pa.Table:
    """Return the waiting rows whose conversation has a newer episode, to judge them by."""
    waiting = awaiting_review(deck, conversation)
    episodes = deck.store.snapshot(EPISODES).read(["conversation", "sequence"])
    latest = episodes.group_by("conversation").aggregate([("sequence", "max")])
    indices = pc.index_in(waiting["conversation"], latest["conversation"].combine_chunks())
    return waiting.filter(pc.less(waiting["sequence"], latest["sequence_max"].take(indices)))


def review(deck: Deck, chat: Chat, conversation: str) -> None:
    """Have the model rate some of the retrieved episodes by what was said after they were given."""
    waiting = reviewable(deck, conversation)
    episode_ids = pc.unique(waiting["subject"])[:_EPISODES_AT_A_TIME].to_pylist()
    waiting = waiting.filter(is_in(waiting["subject"], episode_ids))
    queries = defaultdict(list)
    for row in waiting.to_pylist():
        queries[row["subject"]].append(row["query"] or "")
    ratings: dict[str, str] = {}
    due = _due_episodes(deck, episode_ids)
    if due:
        episodes = rows_where(deck, EPISODES, conversation=conversation)
        later = episodes.filter(pc.greater(episodes["sequence"], waiting["sequence"][0]))
        ratings = ask_for_ratings(chat, due, queries, later.sort_by("sequence"))
    with deck.store.writing():
        # Read again, since a label, another worker or an erasure may have come in between.
        current = awaiting_review(deck, conversation)
        current = current.filter(is_in(current["id"], waiting["id"].to_pylist()))
        current = current.filter(is_in(current["subject"], episode_ids))
        last_query = _last_queries(current)
        rows = [
            rating_row(deck, episode, ratings[episode["id"]], query=last_query[episode["id"]])
            for episode in _due_episodes(deck, ratings.keys() & last_query.keys())
        ]
        deck.store.table(RATINGS).append(rows)
        _end_wait(deck, current)


def ask_for_ratings(
    chat: Chat, episodes: list[Row], queries: Mapping[str, list[str]], later: pa.Table
) -> dict[str, str]:
    """Return the model's rating of each episode by id, judged by the `later` episodes' messages.

    Where those are read in parts, an episode's best rating counts.
    """
    later_rows = later[:_MESSAGES_SHOWN].to_pylist()
    messages = [message for row in later_rows for message in messages_of(row)]
    remaining = [_for_prompt(chat, episode, queries[episode["id"]]) for episode in episodes]
    best: dict[str, str] = {}
    while remaining:
        group = prompts.first_within(chat.context_tokens // 3, remaining)
        remaining = remaining[len(group) :]
        ask = partial(_rate_group, chat, group)
        for answer in prompts.ask_in_parts(chat, messages[:_MESSAGES_SHOWN], ask):
            for episode_id, rating in answer.items():
                earlier = best.get(episode_id, rating)
                best[episode_id] = max(earlier, rating, key=_WORST_TO_BEST.index)
    return best


def _due_episodes(deck: Deck, ids: Iterable[str]) -> list[Row]:
    """Return the episodes that still exist, and were last reviewed at least a day ago."""
    ratings = current_ratings(deck)
    cutoff = deck.now() - DAY
    rows = rows_with_ids(deck, EPISODES, ids).to_pylist()
    return [row for row in rows if ratings.history(row)[-1].reviewed_at <= cutoff]


def _for_prompt(chat: Chat, episode: Row, queries: list[str]) -> dict[str, Any]:
    distinct = list(dict.fromkeys(queries))[:_QUERIES_SHOWN]
    masked = [masked_start(query, _QUERY_CHARS) for query in distinct]
    return {
        "memory_id": episode["id"],
        "summary": episode["text"],
        "queries": prompts.first_within(chat.context_tokens // 4, masked),
    }


def _rate_group(
    chat: Chat, group: list[dict[str, Any]], messages: prompts.PromptMessages
) -> dict[str, str]:
    """Ask once, and return the first rating that the answer gives to each id."""
    data = {"conversation": messages, "memories": group}
    shape = prompts.at_most(len(group), prompts.EpisodeReview)
    answer = chat.ask(prompts.REVIEW, data, shape, max_tokens=2048).value
    return {each.memory_id: each.rating for each in reversed(answer.ratings)}


# An operator's labels


def give_label(deck: Deck, references: Iterable[str], label: Label) -> list[Row]:
    """Label episodes or facts outside any audit, as one action, and return the new ratings.

    The label takes the place of the reviews that those episodes wait for.
    """
    with deck.store.writing():
        resolved = resolve_references(deck, references)
        subjects = resolved[EPISODES] + resolved[FACTS]
        waiting = awaiting_review(deck)
        waiting = waiting.filter(is_in(waiting["subject"], [row["id"] for row in subjects]))
        last_query = _last_queries(waiting)
        rating = _RATING_OF_LABEL[label]
        rows = [
            rating_row(deck, subject, rating, label=label, query=last_query.get(subject["id"], ""))
            for subject in subjects
        ]
        steps: list[Step] = [
            Insert(RATINGS, rows),
            Update(RETRIEVALS, _without_waiting(deck, waiting)),
        ]
        plan = Plan(
            kind="label",
            title=f"Label {len(rows):,} as {label}",
            changes=[Change(row["subject"], "label") for row in rows],
            operation=RowChanges(steps),
        )
        apply(deck, plan)
    return rows


def rate_retrieved(deck: Deck, labels: Mapping[tuple[str, str], str]) -> None:
    """Save an audit's labels, each under the ids of a retrieval and of an episode or a fact.

    The label "unsure" takes back an earlier one.
    """
    retrieval_ids = {retrieval_id for retrieval_id, _ in labels}
    subject_ids = {subject_id for _, subject_id in labels}
    with deck.store.writing():
        subjects = {}
        for spec in (EPISODES, FACTS):
            stored = rows_with_ids(deck, spec, subject_ids, ["id", "conversation", "scope"])
            subjects.update({row["id"]: row for row in stored.to_pylist()})
        retrievals = rows_with_ids(deck, RETRIEVALS, retrieval_ids)
        queries = {row["id"]: row["query"] for row in retrievals.to_pylist()}
        rows = [
            rating_row(
                deck,
                subjects[subject_id],
                _RATING_OF_LABEL.get(label, ""),
                label=label,
                query=queries.get(retrieval_id),
                retrieval=retrieval_id,
            )
            for (retrieval_id, subject_id), label in labels.items()
            if subject_id in subjects
        ]
        deck.store.table(RATINGS).append(rows)
        waiting = awaiting_review(deck)
        waiting = waiting.filter(is_in(waiting["id"], retrieval_ids))
        is_decided = [
            labels.get((row["id"], row["subject"])) in _RATING_OF_LABEL
            for row in waiting.to_pylist()
        ]
        _end_wait(deck, waiting.filter(pa.array(is_decided, pa.bool_())))


# Ending the wait for a review


def _last_queries(waiting: pa.Table) -> dict[str, str]:
    """Return the latest query that retrieved each episode."""
    return {row["subject"]: row["query"] for row in waiting.to_pylist()}


def _end_wait(deck: Deck, waiting: pa.Table) -> None:
    """Record that these rows wait no longer. Call this under the lease."""
    values = _without_waiting(deck, waiting)
    if values:
        deck.store.table(RETRIEVALS).rewrite(values, lambda rows: assign(rows, "id", values))


def _without_waiting(deck: Deck, waiting: pa.Table) -> dict[str, Row]:
    """Return new values for the retrievals, in which these rows wait no longer."""
    ended: dict[str, set[str]] = defaultdict(set)
    for row in waiting.select(["id", "subject"]).to_pylist():
        ended[row["id"]].add(row["subject"])
    values = {}
    for row in rows_with_ids(deck, RETRIEVALS, ended, ["id", "waiting"]).to_pylist():
        remaining = [id_ for id_ in row["waiting"] if id_ not in ended[row["id"]]]
        values[row["id"]] = {"waiting": remaining}
    return values

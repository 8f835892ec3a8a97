"""The operator's labels on episodes and facts. On an episode, one counts as a rating."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.episodes.browsing import resolve
from memdeck_core.episodes.ratings import rating_row
from memdeck_core.episodes.retrieval_log import awaiting_review, end_wait
from memdeck_core.episodes.rows import rows_with_ids
from memdeck_core.episodes.vocabulary import Label
from memdeck_core.journal.applying import apply
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import EPISODES, FACTS, RATINGS, RETRIEVALS
from memdeck_core.store.tables.spec import Row

_RATINGS = {"relevant": "good", "noise": "again", "misleading": "again"}
"""Noise is not "hard", which would strengthen the episode."""


def give_label(deck: Deck, references: Iterable[str], label: Label) -> list[Row]:
    """Give a label outside any audit, as one action. It settles the reviews that are awaited."""
    with deck.store.writing():
        subjects = [row for rows in resolve(deck, references).values() for row in rows]
        waiting = awaiting_review(deck)
        waiting = waiting.filter(is_in(waiting["subject"], [row["id"] for row in subjects]))
        last = {row["subject"]: row["query"] for row in waiting.to_pylist()}
        rows = [
            rating_row(deck, row, _RATINGS[label], label=label, query=last.get(row["id"], ""))
            for row in subjects
        ]
        plan = Plan(
            kind="label",
            title=f"Label {len(rows):,} as {label}",
            changes=[Change(row["subject"], "label") for row in rows],
            operation=RowChanges([Insert(RATINGS, rows), _without_reviews(deck, waiting)]),
        )
        apply(deck, plan)
    return rows


def _without_reviews(deck: Deck, settled: pa.Table) -> Update:
    """Return the step that stops retrievals waiting for a review of the labelled subjects."""
    labelled = set(settled["subject"].to_pylist())
    retrievals = rows_with_ids(deck, RETRIEVALS, settled["id"].to_pylist(), ["id", "waiting"])
    values = {}
    for row in retrievals.to_pylist():
        values[row["id"]] = {"waiting": [id_ for id_ in row["waiting"] if id_ not in labelled]}
    return Update(RETRIEVALS, values)


def rate_retrieved(deck: Deck, labels: Mapping[tuple[str, str], str]) -> None:
    """An audit's labels, by (retrieval, episode or fact). "unsure" takes back an earlier one."""
    with deck.store.writing():
        ids = {subject for _, subject in labels}
        subjects = {
            row["id"]: row
            for spec in (EPISODES, FACTS)
            for row in rows_with_ids(deck, spec, ids, ["id", "conversation", "scope"]).to_pylist()
        }
        asked = rows_with_ids(deck, RETRIEVALS, {retrieval for retrieval, _ in labels})
        queries = {row["id"]: row["query"] for row in asked.to_pylist()}
        rows = [
            rating_row(
                deck,
                subjects[subject],
                _RATINGS.get(label, ""),
                label=label,
                query=queries.get(retrieval),
                retrieval=retrieval,
            )
            for (retrieval, subject), label in labels.items()
            if subject in subjects
        ]
        deck.store.table(RATINGS).append(rows)
        waiting = awaiting_review(deck)
        waiting = waiting.filter(is_in(waiting["id"], queries))
        pairs = zip(waiting["id"].to_pylist(), waiting["subject"].to_pylist(), strict=True)
        decided = [place for place, pair in enumerate(pairs) if labels.get(pair) in _RATINGS]
        if decided:
            end_wait(deck, waiting.take(decided))

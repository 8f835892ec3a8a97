"""The record of what each query got. Audits sample it, and reviews work through it."""

import logging
import uuid
from collections import defaultdict
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.episodes.rows import next_sequence, rows_where, rows_with_ids
from memdeck_core.errors import StoreError
from memdeck_core.store.arrow import with_column
from memdeck_core.store.tables.episodes import EPISODES, FACTS, RETRIEVALS
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.secrets import redact

_log = logging.getLogger(__name__)


def log_retrieval(
    deck: Deck, query: str, episodes: Sequence[str] = (), facts: Sequence[str] = ()
) -> None:
    """The ids come best first. A store that cannot be written still answers, and logs nothing."""
    if deck.store.read_only or not (episodes or facts):
        return
    try:
        with deck.store.writing():  # So that nothing is logged in a scope that was just erased.
            deck.store.table(RETRIEVALS).append(_rows(deck, redact(query), episodes, facts))
    except StoreError as error:
        _log.warning("A retrieval was not logged: %s", error)


def awaiting_review(deck: Deck, conversation: str | None = None) -> pa.Table:
    """Oldest first, a row for each retrieval and each episode (`subject`) that still exists."""
    rows = rows_where(deck, RETRIEVALS, conversation=conversation)
    rows = rows.filter(pc.greater(pc.list_value_length(rows["waiting"]), 0)).sort_by("sequence")
    waiting = rows["waiting"].combine_chunks()
    rows = rows.select(["id", "conversation", "scope", "query", "sequence"])
    pairs = rows.take(pc.list_parent_indices(waiting)).append_column("subject", waiting.flatten())
    held = deck.store.snapshot(EPISODES).read(["id"])["id"].combine_chunks()
    return pairs.filter(pc.is_in(pairs["subject"], held))


def end_wait(deck: Deck, settled: pa.Table) -> None:
    """Of these rows of `awaiting_review`."""
    done: dict[str, set[str]] = defaultdict(set)
    for row in settled.select(["id", "subject"]).to_pylist():
        done[row["id"]].add(row["subject"])

    def without_them(rows: pa.Table) -> pa.Table:
        left = [
            [id_ for id_ in row["waiting"] if id_ not in done[row["id"]]]
            for row in rows.select(["id", "waiting"]).to_pylist()
        ]
        return with_column(rows, "waiting", pa.array(left, rows["waiting"].type))

    if done:
        deck.store.table(RETRIEVALS).rewrite(list(done), without_them)


def _rows(deck: Deck, query: str, episodes: Sequence[str], facts: Sequence[str]) -> list[Row]:
    """One for each scope, in the rare conversation that spans several."""
    places = {
        row["id"]: (row["conversation"], row["scope"])
        for spec, ids in ((EPISODES, episodes), (FACTS, facts))
        for row in rows_with_ids(deck, spec, ids, ["id", "conversation", "scope"]).to_pylist()
    }

    def within(place: tuple[str, str], ids: Collection[str]) -> list[str]:
        return [id_ for id_ in ids if places.get(id_) == place]

    return [
        {
            "id": str(uuid.uuid4()),
            "conversation": place[0],
            "scope": place[1],
            "query": query,
            "episodes": within(place, episodes),
            "facts": within(place, facts),
            "waiting": within(place, episodes),
            "timestamp": deck.now(),
            "sequence": next_sequence(),
        }
        for place in dict.fromkeys(places.values())
    ]

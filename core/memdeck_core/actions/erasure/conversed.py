"""What an erasure has to know about episodes, facts and queued messages."""

from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.erasure.traces import quoted_by, quoting
from memdeck_core.adapter.transcripts import as_object
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.memory_details import QUARANTINE
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.quotes import Quotes


class Conversed:
    """Deleted episodes and facts count too, since the journal keeps them."""

    def __init__(self, deck: Deck) -> None:
        self.episodes, self.facts = (_with_images(deck, spec) for spec in (EPISODES, FACTS))
        self._queue = deck.store.snapshot(QUEUE).read()
        self._quarantine = _with_images(deck, QUARANTINE)

    def own_messages(self, ids: Collection[str]) -> set[str]:
        """Of these episodes. One that was said elsewhere too, such as "Go ahead", is not theirs."""
        chosen = is_in(self.episodes["id"], ids)
        said = set(_flat(self.episodes.filter(chosen), "contents"))
        queued = self._queue.filter(pc.invert(is_in(self._queue["id"], self.message_ids(ids))))
        others = [*_flat(self.episodes.filter(pc.invert(chosen)), "contents")] if said else []
        return said - quoted_by(said, (*others, *queued["text"].to_pylist()))

    def said_outside(self, scope: str) -> Iterator[str]:
        """The messages of every other scope."""
        episodes, queue = (
            rows.filter(pc.not_equal(rows["scope"], scope)) for rows in (self.episodes, self._queue)
        )
        yield from _flat(episodes, "contents")
        yield from queue["text"].drop_null().to_pylist()

    def holding(self, quotes: Quotes) -> set[str]:
        """Return the ids of the episodes, facts and queued messages that hold a quotation."""
        tables = ((EPISODES, self.episodes), (FACTS, self.facts), (QUEUE, self._queue))
        return {
            id_ for spec, rows in tables for _, ids in quoting(spec, rows, quotes) for id_ in ids
        }

    def followers(self, going: Collection[str]) -> dict[str, str]:
        """What goes along, each with why. Its own text is not erased from other places."""
        found = dict.fromkeys(self._learned_only_from(set(going)), "learned from it")
        # A worker that died has left these in the queue, to become an episode again.
        left = is_in(self._queue["id"], self.message_ids({*going, *found}))
        return found | dict.fromkeys(self._queue["id"].filter(left).to_pylist(), "still queued")

    def _learned_only_from(self, episodes: set[str]) -> Iterator[str]:
        staying = set(self.episodes["id"].to_pylist()) - episodes
        latest = {
            row["id"]: row["sources"] or ()
            for row in self.facts.select(["id", "sources"]).to_pylist()
        }
        for row in self._quarantine.select(["id", "metadataJson"]).to_pylist():
            latest.setdefault(row["id"], _held_sources(row["metadataJson"]))
        for id_, sources in latest.items():
            if not episodes.isdisjoint(sources) and staying.isdisjoint(sources):
                yield id_

    def message_ids(self, episodes: Collection[str]) -> list[str]:
        """Return the ids that these episodes' messages had in the queue."""
        return _flat(self.episodes.filter(is_in(self.episodes["id"], episodes)), "messageIds")


def _held_sources(metadata: str | None) -> list[str]:
    """Of a fact in quarantine. An imported row may hold anything."""
    sources = as_object((parse_object(metadata) or {}).get("learned")).get("sources")
    return list(map(str, sources)) if isinstance(sources, list) else []


def _with_images(deck: Deck, spec: TableSpec) -> pa.Table:
    """The live rows last."""
    live = deck.store.snapshot(spec).read()
    return pa.concat_tables(
        [deck.store.snapshot(row_versions_of(spec)).read(live.column_names), live]
    )


def _flat(rows: pa.Table, column: str) -> list[str]:
    values: list[str] = pc.list_flatten(rows[column]).drop_null().to_pylist()
    return values

"""Working out what past recalls injected, from stamps and from replays of the plugin's ranking.

A result that took a replay is cached, since embedding its query is the slow part.
"""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.adapter.recalls import (
    Call,
    Evidence,
    InjectedIds,
    Provenance,
    RebuiltRecalls,
    Recall,
)
from memdeck_core.agents.opencode.history.attribution import (
    MAX_LOST_STAMPS,
    Attribution,
    Guess,
    RecallPool,
    form_pools,
)
from memdeck_core.agents.opencode.history.rewind import Rewind
from memdeck_core.agents.opencode.history.searches import printed_results
from memdeck_core.agents.opencode.history.stamps import CacheFile, Stamps, known_stamps
from memdeck_core.agents.opencode.ranking.injection import injected
from memdeck_core.agents.opencode.ranking.overrides import distinct_settings, ranking_signature
from memdeck_core.agents.opencode.ranking.past_settings import PastSettings
from memdeck_core.agents.opencode.ranking.scores import PluginRanking, rank_as_plugin
from memdeck_core.agents.opencode.settings import PluginSettings
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, StoreError
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.calls import CallIndex
from memdeck_core.recalls.saved import injected_columns, read_injected
from memdeck_core.recalls.timeline import MAX_STAMP_DELAY, TimelineEvent, as_events
from memdeck_core.search.scoring import feedback_events
from memdeck_core.store.arrow import is_in
from memdeck_core.store.history import Versions
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.display import counted

REPLAYS_SCHEMA = pa.schema(
    {"eventId": pa.string(), "key": pa.string(), "ids": pa.list_(pa.string())}
)

_RUNNERS_UP = 20
_WITNESSES = 12
_NOTHING_INJECTED = InjectedIds((), Evidence.RECORDED, Provenance.EVENT, replayed=True)
_CACHE_SCHEMA = pa.schema(
    RECALLS.schema.field(name)
    for name in ("eventId", "idsJson", "scoresJson", "evidence", "idsSource", "replayed")
)


def rebuild_from_traces(
    deck: Deck,
    scope: str | None = None,
    event_ids: Collection[str] | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
    *,
    may_embed: bool = True,
) -> RebuiltRecalls:
    """Return the automatic recalls that pass the filters, rebuilding any that were not before.

    This goes on without conversations, history or an embedder, and says what that cost.
    """
    stamps = known_stamps(deck, progress)  # Before the events, so that no stamp lacks its event.
    calls = CallIndex(deck)
    events = as_events(calls.timeline.select(scope, since, event_ids))
    cache = CacheFile(deck, "recalls", _CACHE_SCHEMA)
    results = _earlier_results(calls, cache, [event.id for event in events])
    unsettled = [
        event for event in events if event.id not in results or not results[event.id].replayed
    ]

    replayer = Replayer(deck, stamps, may_embed=may_embed)
    rebuilt = _Rebuilder(calls, stamps, replayer).rebuild(unsettled, progress)
    to_cache = {}
    for event in unsettled:
        result = rebuilt[event.id]
        if event.id in results and results[event.id].evidence.beats(result.evidence):
            continue
        results[event.id] = result
        # What took no replay follows from the stamps, which have their own cache.
        stamps_are_in = event.at + 2 * MAX_STAMP_DELAY < deck.now()
        if event.count and result.replayed and stamps_are_in:
            to_cache[event.id] = result
    _add_to_cache(cache, to_cache)

    parts = [(calls.of(event), results[event.id]) for event in events]
    return RebuiltRecalls(parts, _limitations(parts, calls, replayer.problem))


def forget_recalls(deck: Deck, event_ids: Collection[str]) -> None:
    """Take these recalls out of the cache. Call this when their events are erased."""
    CacheFile(deck, "recalls", _CACHE_SCHEMA).drop("eventId", event_ids)
    replays_cache(deck).drop("eventId", event_ids)


def replays_cache(deck: Deck) -> CacheFile:
    """Return the cache of what each turn is given under each of the settings that were tried."""
    return CacheFile(deck, "replays", REPLAYS_SCHEMA)


def _earlier_results(
    calls: CallIndex, cache: CacheFile, event_ids: Sequence[str]
) -> dict[str, InjectedIds]:
    """Return the surer of each recall's cached and saved results, by event id."""
    cached = cache.read()
    rows = cached.filter(is_in(cached["eventId"], event_ids)).to_pylist()
    rows.extend(calls.saved.rows(event_ids).values())
    results: dict[str, InjectedIds] = {}
    for row in rows:
        result = read_injected(row)
        other = results.get(row["eventId"])
        if result and not (other and other.evidence.beats(result.evidence)):
            results[row["eventId"]] = result
    return results


def _add_to_cache(cache: CacheFile, results: Mapping[str, InjectedIds]) -> None:
    if not results:
        return
    old_rows = cache.read()
    old_rows = old_rows.filter(pc.invert(is_in(old_rows["eventId"], results)))
    new_rows = [{"eventId": id_, **injected_columns(result)} for id_, result in results.items()]
    cache.write(pa.concat_tables([old_rows, pa.Table.from_pylist(new_rows, _CACHE_SCHEMA)]))


def _limitations(
    parts: list[tuple[Call, InjectedIds]], calls: CallIndex, replay_problem: str | None
) -> list[str]:
    """Return a sentence for each kind of thing that could not be worked out."""
    limitations = []
    sources = [call.query_source for call, _ in parts if call.query is None]
    hidden_count = sources.count(Provenance.HIDDEN)
    unknown_count = len(sources) - hidden_count
    if unknown_count:
        why = " ".join(calls.conversations.problems) or "OpenCode no longer has those messages."
        limitations.append(f"The query of {counted(unknown_count, 'recall')} is unknown. {why}")
    if hidden_count:
        limitations.append(
            f"The query of {counted(hidden_count, 'recall')} is hidden, as it may hold erased "
            "text: its conversation could not be read when memdeck saved the recall."
        )
    if replay_problem:
        limitations.append(
            f"The ranking was not replayed, so only usage stamps count. {replay_problem}"
        )
    unsolved = [result for _, result in parts if result.evidence is Evidence.UNKNOWN]
    if unsolved:
        limitations.append(
            f"What {counted(len(unsolved), 'recall')} injected is unknown: the history of that "
            "time is gone, and a replay needs both the query and the embedder."
        )
    return limitations


class Replayer:
    """Runs the plugin's ranking again for past recalls. Call `embed` with their queries first."""

    def __init__(self, deck: Deck, stamps: Stamps, *, may_embed: bool = True) -> None:
        self._deck = deck
        self._may_embed = may_embed
        self._stamps = stamps
        self._feedback = deck.store.snapshot(EVENTS).derive(feedback_events)
        self.vectors: dict[str, NDArray[np.float32]] = {}
        """The vector of each query that has been embedded."""
        self.problem: str | None = None
        """Why queries could not be embedded."""

    def embed(self, queries: Iterable[str], progress: Progress) -> None:
        """Add the queries to `vectors`. A failure raises nothing, and sets `problem`."""
        new_queries = sorted(set(queries) - self.vectors.keys())
        if self.problem or not new_queries:
            return
        try:
            vectors = self._embed(new_queries, progress)
        except ModelError as error:
            self.problem = str(error)
        else:
            self.vectors.update(zip(new_queries, vectors, strict=True))

    def rewound(self, call: Call) -> Memories:
        """Return the memories of a recall's time, worked out from today's."""
        return self._rewind.active_at(call.searched_at, (call.scope, GLOBAL), self._stamps)

    def old_version(self, call: Call) -> Memories | None:
        """Return the table as the plugin read it, scan order and doubled rows included."""
        snapshot = self._versions.at(call.searched_at)
        if snapshot is None:
            return None
        try:
            has_rows = snapshot.vector_lengths.size > 0  # This read finds any missing files.
        except StoreError:
            return None
        return Memories(snapshot) if has_rows and not snapshot.damage else None

    def rank(
        self, call: Call, memories: Memories, settings: PluginSettings, *, by_words: bool = False
    ) -> PluginRanking:
        """Rank memories for a recall. `by_words` ranks as the plugin does with no embedder."""
        vector = None if by_words else self.vectors[call.query or ""]
        query = AgentQuery(call.query or "", vector, call.scope, call.timestamp)
        return rank_as_plugin(memories, self._feedback, query, settings)

    def rank_as_then(self, recall: Recall) -> PluginRanking:
        """Rank for a recall under the settings of its time, which its results help to tell."""
        memories = self.rewound(recall)
        possible = self.past_settings.possible_at(recall.timestamp)
        rankings = [self.rank(recall, memories, settings) for settings in possible]
        given = set(recall.injected_ids)
        return max(rankings, key=lambda each: {hit.id for hit in injected(each)} == given)

    def guess(
        self, call: Call, memories: Memories, settings: PluginSettings, *, by_words: bool = False
    ) -> Guess:
        """Return what the ranking would inject for a recall, and what comes next."""
        # The event says how many were injected, so the whole shortlist is asked for, and then cut.
        uncut = replace(settings.injection, mode="budget", min_memories=sys.maxsize)
        ranking = self.rank(call, memories, replace(settings, injection=uncut), by_words=by_words)
        shortlist = [hit.id for hit in injected(ranking)]
        top_ids = [hit.id for hit in ranking.top(call.count + _RUNNERS_UP)]
        ranked = list(dict.fromkeys([*shortlist, *top_ids]))
        return Guess(shortlist[: call.count], self._not_ruled_out(call, ranked))

    def _not_ruled_out(self, call: Call, ids: list[str]) -> list[str]:
        """Drop the ids with no stamp since the recall. A row keeps its last, so none is lost."""
        times = self._stamps.times
        if not times.size or times[0] > call.timestamp + MAX_STAMP_DELAY:
            return ids  # The plugin may not have written stamps yet.
        latest = self._stamps.latest(pa.chunked_array([ids], pa.string()))
        possible = [id_ for id_, at in zip(ids, latest, strict=True) if at >= call.timestamp]
        return possible if len(possible) >= call.count else ids

    def _embed(self, texts: list[str], progress: Progress) -> NDArray[np.float32]:
        if not self._may_embed:
            raise ModelError("The embedder is on another machine, and was not asked.")
        embedder = self._deck.embedder()
        memories = self._deck.memories()
        if embedder is None:
            raise ModelError("Embedding is turned off.", "Choose an embedder with --embedder.")
        if memories.model and not same_model(embedder.model, memories.model):
            raise ModelError(
                f"The store's vectors come from {memories.model}, not from {embedder.model}.",
                "Use the store's model.",
            )
        vectors = embedder.embed(texts, progress)
        width = memories.snapshot.vector_width
        if vectors.shape[1] != width:
            raise ModelError(
                f"The embedder gives {vectors.shape[1]} dimensions, and the store has {width}.",
                "Use the store's model.",
            )
        return vectors

    @cached_property
    def past_settings(self) -> PastSettings:
        """The settings under which past recalls were ranked."""
        return PastSettings(self._deck)

    @cached_property
    def _rewind(self) -> Rewind:
        return Rewind(self._deck)

    @cached_property
    def _versions(self) -> Versions:
        return Versions(self._deck.store.table(MEMORIES))


class _Rebuilder:
    """Works out afresh what some recalls injected, one pool at a time."""

    def __init__(self, calls: CallIndex, stamps: Stamps, replayer: Replayer) -> None:
        self._calls = calls
        self._stamps = stamps
        self._replayer = replayer
        self._borne_out: dict[str, PluginSettings] = {}
        """The settings that the stamps last bore out, by those which the journal gives."""

    def rebuild(
        self, events: Sequence[TimelineEvent], progress: Progress
    ) -> dict[str, InjectedIds]:
        """Return the results by event id. Of other recalls, only overlapping ones are looked at."""
        wanted = {event for event in events if event.count}
        work = []
        queries: list[str] = []
        replayed = wanted | self._witnesses(wanted)
        # The newest go first, so that what their stamps show carries over to those without any.
        for pool in reversed(list(self._pools_with(replayed))):
            attribution = Attribution(pool, self._recorded_results(pool))
            calls = self._calls_to_replay(attribution, replayed.intersection(pool.events))
            work.append((attribution, calls))
            queries.extend(call.query or "" for call in calls.values())
        self._replayer.embed(queries, progress)

        results = {event.id: _NOTHING_INJECTED for event in events}
        for done, (attribution, calls) in enumerate(work):
            progress("Rebuilding recalls", done, len(work))
            for event, result in self._solve(attribution, calls).items():
                if event in wanted:
                    results[event.id] = result
        return results

    def _witnesses(self, wanted: set[TimelineEvent]) -> set[TimelineEvent]:
        """Return the next recalls with all their stamps, after any that lack them and are in doubt.

        Their stamps show which settings were in effect at about that time.
        """
        past_settings = self._replayer.past_settings
        doubtful = {event for event in wanted if len(past_settings.possible_at(event.at)) > 1}
        unstamped = [pool for pool in self._pools_with(doubtful) if pool.missing > MAX_LOST_STAMPS]
        if not unstamped:
            return set()
        later = as_events(self._calls.timeline.select(since=unstamped[-1].events[-1].at))
        stamped = (pool.events[0] for pool in self._pools_with(set(later)) if not pool.missing)
        return set(islice((event for event in stamped if not event.is_manual), _WITNESSES))

    def _pools_with(self, wanted: set[TimelineEvent]) -> Iterator[RecallPool]:
        for burst in self._calls.timeline.bursts_around([event.at for event in wanted]):
            stamps = self._stamps.between(burst[0].at, burst[-1].at + MAX_STAMP_DELAY)
            for pool in form_pools(burst, stamps):
                if not wanted.isdisjoint(pool.events):
                    yield pool

    def _recorded_results(self, pool: RecallPool) -> dict[TimelineEvent, Sequence[str]]:
        """Return the results of memdeck's own recalls, and of searches that a transcript shows."""
        results: dict[TimelineEvent, Sequence[str]] = {}
        saved_rows = self._calls.saved.rows([event.id for event in pool.events])
        for event in pool.events:
            saved = read_injected(saved_rows[event.id]) if event.id in saved_rows else None
            if saved and saved.evidence is Evidence.LOGGED:
                results[event] = saved.ids
            elif event.is_manual:
                ids = self._printed_results(event.session).get(event.id)
                if ids:
                    results[event] = ids
        return results

    def _printed_results(self, session: str) -> dict[str, list[str]]:
        transcript = self._calls.conversations.transcript(session)
        searches = self._calls.timeline.searches_of(session)
        return printed_results(searches, transcript) if transcript else {}

    def _calls_to_replay(
        self, attribution: Attribution, wanted: set[TimelineEvent]
    ) -> dict[TimelineEvent, Call]:
        """Return the wanted calls, and others whose replays bear on who owns the stamps."""
        pool = attribution.pool
        unproven = {event for event in pool.events if not attribution.is_proven(event)}
        events = set(wanted)
        if pool.missing <= MAX_LOST_STAMPS and unproven & wanted:
            events.update(event for event in unproven if not event.is_manual)
        calls = {event: self._as_searched(event) for event in pool.events if event in events}
        return {event: call for event, call in calls.items() if call.can_replay}

    def _as_searched(self, event: TimelineEvent) -> Call:
        """Return a call with the query that the plugin had, even if it is erased or hidden now."""
        call = self._calls.of(event)
        transcript = self._calls.conversations.transcript(event.session)
        if transcript and call.query_source in (Provenance.SAVED, Provenance.HIDDEN):
            return replace(call, query=transcript.query_at(event.at) or call.query)
        return call

    def _solve(
        self, attribution: Attribution, calls: Mapping[TimelineEvent, Call]
    ) -> dict[TimelineEvent, InjectedIds]:
        """Share out a pool's stamps, replaying those of the calls whose query was embedded."""
        pool = attribution.pool
        guesses = {
            event: self._guess(pool, call, self._replayer.rewound(call))
            for event, call in calls.items()
            if call.query in self._replayer.vectors
        }
        results = attribution.share_out(guesses)
        uncertain = [event for event in guesses if not results[event].evidence.is_certain]
        if pool.missing or not uncertain:
            return results
        # Reading an old version is slow, so it is kept for when the wound-back rows fall short.
        for event in uncertain:
            memories = self._replayer.old_version(calls[event])
            if memories:
                guesses[event] = self._guess(pool, calls[event], memories)
        for event, result in attribution.share_out(guesses).items():
            if result.evidence.beats(results[event].evidence):
                results[event] = result
        return results

    def _guess(self, pool: RecallPool, call: Call, memories: Memories) -> Guess:
        """Replay a recall, under other settings or by words alone if only that fits the stamps.

        No event says which settings the plugin had, or that its embedder was down.
        """
        possible = self._replayer.past_settings.possible_at(call.timestamp)
        period = ranking_signature(possible[0])
        likeliest, *others = distinct_settings(
            [self._borne_out.get(period, possible[0]), *possible]
        )
        guess = self._replayer.guess(call, memories, likeliest)
        stamped_ids = {stamp.id for stamp in pool.stamps}
        if pool.missing > MAX_LOST_STAMPS or stamped_ids.issuperset(guess.injected):
            return guess
        attempts = [(likeliest, True), *product(others, (False, True))]
        for settings, by_words in attempts:
            other = self._replayer.guess(call, memories, settings, by_words=by_words)
            if other.injected and stamped_ids.issuperset(other.injected):
                self._borne_out[period] = settings
                return other
        return guess

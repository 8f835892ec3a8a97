"""Working out afresh what some recalls injected."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from memdeck_core.adapter.recalls import Answer, Call, Evidence, Source
from memdeck_core.agents.opencode.history.attribution import MOST_MISSING, Attribution, Guess, Ids
from memdeck_core.agents.opencode.history.messages import search_at
from memdeck_core.agents.opencode.history.pools import Pool, form_pools
from memdeck_core.agents.opencode.history.replayer import Replayer
from memdeck_core.agents.opencode.history.stamps import Stamps
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.saved import answer_from
from memdeck_core.recalls.timeline import LONGEST_DELAY, Event
from memdeck_core.store.memories import Memories

_NOTHING = Answer((), Evidence.RECORDED, Source.EVENT, replayed=True)
_SEARCH_RESULT = re.compile(r"^\d+\. \[([^\]\s]+)\]", re.MULTILINE)


class Rebuilder:
    def __init__(self, deck: Deck, calls: Calls, stamps: Stamps) -> None:
        self._calls = calls
        self._stamps = stamps
        self.replayer = Replayer(deck, stamps)

    def answers(self, events: Sequence[Event], progress: Progress) -> dict[str, Answer]:
        """By event id. Only the recalls that overlapped these are looked at besides."""
        wanted = {event for event in events if event.count}
        work = [
            (Attribution(pool, self._written_down(pool)), wanted.intersection(pool.events))
            for pool in self._pools(wanted)
        ]
        replays = [self._to_replay(attribution, asked) for attribution, asked in work]
        self.replayer.embed((c.query or "" for each in replays for c in each.values()), progress)
        answers = {event.id: _NOTHING for event in events}
        for done, ((attribution, asked), calls) in enumerate(zip(work, replays, strict=True)):
            progress("Rebuilding recalls", done, len(work))
            ready = {e: call for e, call in calls.items() if call.query in self.replayer.vectors}
            solved = self._solve(attribution, ready)
            answers.update((event.id, solved[event]) for event in asked)
        return answers

    def _pools(self, wanted: set[Event]) -> list[Pool]:
        return [
            pool
            for burst in self._calls.timeline.bursts([event.at for event in wanted])
            for pool in form_pools(
                burst, self._stamps.between(burst[0].at, burst[-1].at + LONGEST_DELAY)
            )
            if not wanted.isdisjoint(pool.events)
        ]

    def _written_down(self, pool: Pool) -> dict[Event, Ids]:
        """The results of memdeck's own recalls, and of searches that a transcript shows."""
        known: dict[Event, Ids] = {}
        saved = self._calls.saved.rows([event.id for event in pool.events])
        for event in pool.events:
            answer = answer_from(saved[event.id]) if event.id in saved else None
            if answer and answer.evidence is Evidence.LOGGED:
                known[event] = answer.ids
            elif event.is_manual and (
                transcript := self._calls.conversations.transcript(event.session)
            ):
                search = search_at(transcript, event.at)
                if search and len(ids := _SEARCH_RESULT.findall(search.output)) == event.count:
                    known[event] = ids
        return known

    def _to_replay(self, attribution: Attribution, asked: set[Event]) -> dict[Event, Call]:
        """Those asked for, and the others whose replays bear on how the stamps are shared out."""
        pool, events = attribution.pool, set(asked)
        if pool.missing <= MOST_MISSING and not all(map(attribution.is_proven, asked)):
            events.update(e for e in pool.events if not (e.is_manual or attribution.is_proven(e)))
        calls = {event: self._as_searched(event) for event in pool.events if event in events}
        return {event: call for event, call in calls.items() if call.can_replay}

    def _as_searched(self, event: Event) -> Call:
        """With the query that the plugin had, even if it has since been erased from the store."""
        call = self._calls.of(event)
        transcript = self._calls.conversations.transcript(event.session)
        if transcript and call.query_source is Source.SAVED:
            return dataclasses.replace(call, query=transcript.query_at(event.at) or call.query)
        return call

    def _solve(self, attribution: Attribution, calls: Mapping[Event, Call]) -> dict[Event, Answer]:
        pool = attribution.pool
        guesses = {
            e: self._guess(pool, call, self.replayer.rewound(call)) for e, call in calls.items()
        }
        answers = attribution.answers(guesses)
        doubted = [event for event in calls if not answers[event].evidence.is_certain]
        if pool.missing or not doubted:
            return answers
        # Reading an old version is slow, so it is kept for when the wound-back rows fall short.
        for event in doubted:
            if view := self.replayer.version(calls[event]):
                guesses[event] = self._guess(pool, calls[event], view)
        again = attribution.answers(guesses)
        return {
            e: again[e] if again[e].evidence.beats(a.evidence) else a for e, a in answers.items()
        }

    def _guess(self, pool: Pool, call: Call, view: Memories) -> Guess:
        """No event says that the plugin's embedder was down, but the stamps can."""
        guess = self.replayer.guess(call, view)
        stamped = {stamp.id for stamp in pool.stamps}
        if pool.missing > MOST_MISSING or stamped.issuperset(guess.injected):
            return guess
        by_words = self.replayer.guess(call, view, by_words=True)
        return by_words if by_words.injected and stamped.issuperset(by_words.injected) else guess

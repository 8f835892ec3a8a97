"""Recalls with their turn, query and reply. Finding those needs neither stamps nor an embedder."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import pyarrow.compute as pc

from memdeck_core.adapter.recalls import Call, Evidence, Provenance, Purpose
from memdeck_core.adapter.transcripts import TranscriptSource
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.recalls.saved import saved_recalls, with_saved_row
from memdeck_core.recalls.timeline import TimelineEvent, as_events, load_timeline
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.spec import Row

_EVENTS_AT_A_TIME = 256
_ERASING_ACTIONS = ("erase", "decommission")
_NOTHING_SAVED: Row = {"purpose": Purpose.UNKNOWN, "evidence": None, "query": None, "reply": None}


class CallIndex:
    """One consistent view of all calls. A session is read when it is first asked about."""

    def __init__(self, deck: Deck) -> None:
        self.timeline = load_timeline(deck)
        self.conversations = agent_transcripts(deck)
        self.saved = saved_recalls(deck)
        self._deck = deck
        self._history = deck.agent.recall_history
        self._sessions: dict[str, dict[str, Call]] = {}

    def of(self, event: TimelineEvent) -> Call:
        """Return the call that the event of a recall or a manual search stands for."""
        call = self._calls_of(event.session)[event.id]
        withheld_ids = self.timeline.withheld_by(event)
        repeated_ids = self.timeline.repeated_by(event)
        if withheld_ids or repeated_ids:
            return replace(call, withheld_ids=withheld_ids, repeated_ids=repeated_ids)
        return call

    def turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        """Yield the call that opened each turn, newest first, reading no more than is taken."""
        rows = self.timeline.select(scope, since)
        for end in range(rows.num_rows, 0, -_EVENTS_AT_A_TIME):
            start = max(0, end - _EVENTS_AT_A_TIME)
            for event in reversed(as_events(rows.slice(start, end - start))):
                call = self.of(event)
                if call.opens_turn:
                    yield call

    def turn_at(self, session: str, moment: int) -> Call | None:
        """Return the call that opened the turn which was under way, or had just ended, then."""
        if not session:
            return None
        calls = self._calls_of(session).values()
        begun = [call for call in calls if call.timestamp <= moment and not call.is_manual]
        opener = next((call for call in reversed(begun) if call.opens_turn), None)
        return opener if opener and opener.turn == begun[-1].turn else None

    def _calls_of(self, session: str) -> dict[str, Call]:
        """Return a session's calls by event id: its recalls oldest first, then its searches."""
        if session not in self._sessions:
            self._sessions[session] = self._read_session(session)
        return self._sessions[session]

    def _read_session(self, session: str) -> dict[str, Call]:
        events = [*self.timeline.recalls_of(session), *self.timeline.searches_of(session)]
        placed = {}
        if session and self._history:
            for call in self._history.place_calls(session, self.timeline, self.conversations):
                placed[call.event_id] = call
        calls = {event.id: placed.get(event.id) or bare_call(event) for event in events}
        saved_rows = self.saved.rows(calls)
        for event_id, call in calls.items():
            row = saved_rows.get(event_id)
            if row:
                calls[event_id] = self._hide_unchecked_text(with_saved_row(call, row), row)
            elif call.is_manual:  # An erasure by release 0.1.0 did not save searches.
                calls[event_id] = self._hide_unchecked_text(call, _NOTHING_SAVED)
        return calls

    def _hide_unchecked_text(self, call: Call, row: Row) -> Call:
        """Hide text from the conversation that an erasure had no chance to check.

        An erasure saves every recall, and cuts the erased words out of the saved rows. A row
        that was saved while its conversation was unreadable has no text to cut, and the agent's
        own copy may still hold those words.
        """
        # Only a conversation tells the purpose, unless memdeck made the recall.
        if row["purpose"] != Purpose.UNKNOWN and row["evidence"] != Evidence.LOGGED:
            return call
        query_unchecked = row["query"] is None and call.query_source is Provenance.CONVERSATION
        reply_unchecked = row["reply"] is None and call.reply_source is Provenance.CONVERSATION
        if not (query_unchecked or reply_unchecked) or call.timestamp > self._last_erasure:
            return call
        if query_unchecked:
            call = replace(call, query=None, query_source=Provenance.HIDDEN)
        if reply_unchecked:
            call = replace(call, reply=None, reply_source=Provenance.HIDDEN, turn_text="")
        return call

    @cached_property
    def _last_erasure(self) -> float:
        """The time of the last erasure. With a damaged journal, any time is possible."""
        try:
            actions = self._deck.store.snapshot(LOG).read(["kind", "timestamp"])
        except StoreError:
            return math.inf
        times = actions["timestamp"].filter(is_in(actions["kind"], _ERASING_ACTIONS))
        return pc.max(times).as_py() or -math.inf


def bare_call(event: TimelineEvent) -> Call:
    """Return a call with only what its event says: no turn, query or reply."""
    return Call(
        event_id=event.id,
        scope=event.scope,
        session_id=event.session,
        timestamp=event.at,
        count=event.count,
        searched_at=event.at,
        opens_turn=not event.is_manual,
        is_manual=event.is_manual,
    )


def agent_transcripts(deck: Deck) -> TranscriptSource:
    """Return the agent's conversations, or an empty source whose `problems` say why it is empty."""
    return deck.agent.transcripts or deck.shared(_NoTranscripts)


class _NoTranscripts(TranscriptSource):
    """The empty source that stands in for an agent that keeps no conversations."""

    def __init__(self, deck: Deck) -> None:
        self.sessions = {}
        self.locations = ()
        self.problems = (deck.agent.not_available("Reading conversations"),)

    def transcript(self, session_id: str) -> None:
        """Return None, since there are no sessions."""

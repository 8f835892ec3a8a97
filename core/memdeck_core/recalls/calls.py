"""Recalls with their turn, query and reply. That needs neither stamps nor an embedder."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from memdeck_core.adapter.recalls import Call
from memdeck_core.deck import Deck
from memdeck_core.recalls.saved import saved_recalls, with_saved
from memdeck_core.recalls.timeline import Event, as_events, timeline
from memdeck_core.recalls.transcripts import agent_transcripts

_EVENTS_AT_A_TIME = 256


class Calls:
    """One consistent view. A session is read when one of its events is first asked for."""

    def __init__(self, deck: Deck) -> None:
        self.timeline = timeline(deck)
        self.conversations = agent_transcripts(deck)
        self._history = deck.agent.recall_history
        self.saved = saved_recalls(deck)
        self._sessions: dict[str, dict[str, Call]] = {}

    def of(self, event: Event) -> Call:
        call = self.of_session(event.session)[event.id]
        withheld = self.timeline.withheld_by(event)
        return dataclasses.replace(call, withheld_ids=withheld) if withheld else call

    def of_session(self, session: str) -> dict[str, Call]:
        """By event id, oldest first."""
        if session not in self._sessions:
            calls = self._place(session)
            for id_, row in self.saved.rows(calls).items():
                calls[id_] = with_saved(calls[id_], row)
            self._sessions[session] = calls
        return self._sessions[session]

    def turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        rows = self.timeline.select(scope, since)
        for end in range(rows.num_rows, 0, -_EVENTS_AT_A_TIME):
            start = max(0, end - _EVENTS_AT_A_TIME)
            for event in reversed(as_events(rows.slice(start, end - start))):
                if (call := self.of(event)).opens_turn:
                    yield call

    def turn_at(self, session: str, moment: int) -> Call | None:
        """The recall that opened the turn which was under way, or had just ended, then."""
        calls = self.of_session(session).values() if session else ()
        begun = [call for call in calls if call.timestamp <= moment]
        opener = next((call for call in reversed(begun) if call.opens_turn), None)
        return opener if opener and opener.turn == begun[-1].turn else None

    def _place(self, session: str) -> dict[str, Call]:
        placed: dict[str, Call] = {}
        if session and self._history:
            calls = self._history.place_calls(session, self.timeline, self.conversations)
            placed = {call.event_id: call for call in calls}
        events = self.timeline.recalls_of(session)
        return {event.id: placed.get(event.id) or unplaced(event) for event in events}


def unplaced(event: Event, **known: Any) -> Call:
    return Call(
        event_id=event.id,
        scope=event.scope,
        session_id=event.session,
        timestamp=event.at,
        count=event.count,
        **{"searched_at": event.at, **known},
    )

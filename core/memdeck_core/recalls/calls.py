"""Recalls with their turn, query and reply. That needs neither stamps nor an embedder."""

import dataclasses
from collections.abc import Iterator

from memdeck_core.deck import Deck
from memdeck_core.recalls.conversations import conversations
from memdeck_core.recalls.placing import place_between_captures, place_in_transcript, unplaced
from memdeck_core.recalls.recall import Call
from memdeck_core.recalls.saved import saved_recalls, with_saved
from memdeck_core.recalls.timeline import Event, as_events, timeline

_EVENTS_AT_A_TIME = 256


class Calls:
    """One consistent view. A session is read when one of its events is first asked for."""

    def __init__(self, deck: Deck) -> None:
        self.timeline = timeline(deck)
        self.conversations = conversations(deck)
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
        events = self.timeline.recalls_of(session)
        placed: list[Call] = []
        if session:
            transcript = self.conversations.transcript(session)
            placed += place_in_transcript(events, transcript) if transcript else ()
            if len(placed) < len(events):
                idles = self.timeline.idles_of(session)
                placed = [*place_between_captures(events, idles, self.timeline.text_of), *placed]
        calls = {call.event_id: call for call in placed}
        return {event.id: calls.get(event.id) or unplaced(event) for event in events}


def recent_turns(deck: Deck, scope: str | None = None, since: int | None = None) -> Iterator[Call]:
    """Each turn's first chat step, newest first. Taking a few reads only their sessions."""
    return Calls(deck).turns(scope, since)

"""Finding the turn of each recall that memdeck itself made for a connected client.

The plugin recalls during a turn, so the time of its event names the turn. A client asks memdeck
as soon as it gets a prompt, which can be before it writes the prompt down, and long before if the
prompt has to wait in a queue. So these recalls are placed by their query.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from memdeck_core.adapter.recalls import Call, Evidence, Provenance, Purpose
from memdeck_core.adapter.transcripts import Transcript, Turn
from memdeck_core.clock import MINUTE
from memdeck_core.deck import Deck
from memdeck_core.recalls.calls import bare_call
from memdeck_core.recalls.saved import saved_recalls
from memdeck_core.recalls.timeline import TimelineEvent
from memdeck_core.text.words import words

_LONGEST_DELAY = MINUTE // 2
"""A client waits no longer than this for a recall."""
_WORDS_COMPARED = 12
"""A long prompt is clipped before it is logged, so only the start is compared."""


def logged_queries(deck: Deck, events: Sequence[TimelineEvent]) -> dict[TimelineEvent, str]:
    """Return those of the recalls that memdeck made, each with its query."""
    rows = saved_recalls(deck).rows([event.id for event in events])
    return {
        event: rows[event.id]["query"] or ""
        for event in events
        if event.id in rows and rows[event.id]["evidence"] == Evidence.LOGGED
    }


def place_logged(queries: dict[TimelineEvent, str], transcript: Transcript) -> Iterator[Call]:
    """Yield a call for each recall whose turn is in the transcript.

    A query from which a secret was masked or erased matches no prompt. It gets the nearest turn
    that is not some other recall's.
    """
    if not queries:
        return
    turns_by_start: dict[str, list[Turn]] = {}
    for turn in transcript.turns:
        if not turn.is_compaction:
            turns_by_start.setdefault(_start_of(turn.user.text), []).append(turn)
    starts = {event: _start_of(query) for event, query in queries.items()}
    unclaimed_starts = turns_by_start.keys() - starts.values()
    unclaimed = [turn for start in unclaimed_starts for turn in turns_by_start[start]]
    for event, start in starts.items():
        if start in turns_by_start:
            turns = [turn for turn in turns_by_start[start] if _lag(turn, event) > -_LONGEST_DELAY]
        else:
            turns = [turn for turn in unclaimed if abs(_lag(turn, event)) < _LONGEST_DELAY]
        if turns:
            yield _call_in(_nearest(turns, event), event)


def _start_of(text: str) -> str:
    return " ".join(words(text[:1000])[:_WORDS_COMPARED])


def _lag(turn: Turn, event: TimelineEvent) -> int:
    """Return how long after the recall the prompt was written down."""
    return turn.user.created - event.at


def _nearest(turns: list[Turn], event: TimelineEvent) -> Turn:
    """Return the nearest turn. One that was answered before the recall is the last resort."""

    def distance(turn: Turn) -> tuple[bool, int]:
        was_answered = bool(turn.steps) and 0 < turn.steps[0].completed < event.at
        return was_answered, abs(_lag(turn, event))

    return min(turns, key=distance)


def _call_in(turn: Turn, event: TimelineEvent) -> Call:
    call = replace(bare_call(event), turn=turn.number, step=0, purpose=Purpose.CHAT)
    reply = turn.reply()
    if not reply:
        return call
    return replace(call, reply=reply, turn_text=reply, reply_source=Provenance.CONVERSATION)

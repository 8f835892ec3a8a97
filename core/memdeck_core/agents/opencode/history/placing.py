"""Placing a session's recall events among its turns. An event says only when it happened."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import pairwise

from memdeck_core.adapter.recalls import Call, Purpose, Source
from memdeck_core.adapter.transcripts import Transcript, Turn
from memdeck_core.recalls.calls import unplaced
from memdeck_core.recalls.timeline import Event

_FROM_CALL_TO_SEARCH = 300
"""Milliseconds. The plugin fetches the messages and embeds the query in between."""
_TITLE_LAG = 5000
"""How long after a short first turn the call for the title may still come."""


def place_in_transcript(events: list[Event], transcript: Transcript) -> Iterator[Call]:
    """Events that belong to none of its turns are left out."""
    by_turn = defaultdict(list)
    for event in events:
        turn = transcript.turn_at(event.at)
        if turn and not _was_over(turn, event):
            by_turn[turn.number].append(event)
    for number, group in by_turn.items():
        turn = transcript.turns[number - 1]
        is_titled = number == 1 and not transcript.session.is_child
        title = _title_call(turn, group) if is_titled else None
        turn_text = turn.reply()
        opener = next(event for event in group if event is not title)
        for event in group:
            purpose = Purpose.COMPACTION if turn.is_compaction else Purpose.CHAT
            purpose = Purpose.TITLE if event is title else purpose
            step = 0 if event is title else turn.step_at(event.at)
            began = turn.steps[step].created if turn.steps else turn.user.created
            query = transcript.query_at(event.at)
            yield unplaced(
                event,
                searched_at=min(event.at, began + _FROM_CALL_TO_SEARCH),
                turn=number,
                step=step,
                purpose=purpose,
                opens_turn=event is opener and purpose is Purpose.CHAT,
                query=query,
                reply=turn.reply(step),
                turn_text=turn_text,
                query_source=Source.CONVERSATION if query else Source.NONE,
                reply_source=Source.CONVERSATION,
            )


def place_between_captures(
    events: list[Event], idles: list[Event], text_of: Callable[[Event], str]
) -> Iterator[Call]:
    """With no transcript, a turn lies between two captures, and the second holds its reply."""
    ends, opened = [idle.at for idle in idles], set()
    for event in events:
        place = bisect_right(ends, event.at)
        opens = place not in opened
        opened.add(place)
        # A capture holds the whole turn's text, which is the reply only to its first call.
        reply = text_of(idles[place]) if opens and place < len(idles) else ""
        replied = {"reply": reply, "reply_source": Source.CAPTURE} if reply else {}
        yield unplaced(event, turn=place + 1, opens_turn=opens, **replied)


def _was_over(turn: Turn, event: Event) -> bool:
    """A recall comes before its call ends. A later one is of a turn that the user has undone."""
    ended = turn.steps[-1].completed if turn.steps else 0
    return 0 < ended < event.at - (_TITLE_LAG if turn.number == 1 else 0)


def _title_call(turn: Turn, events: list[Event]) -> Event | None:
    """The call that titles a session starts beside the first step, so one step has two events."""
    for earlier, later in pairwise(events):
        if (step := turn.step_at(earlier.at)) == turn.step_at(later.at):
            return earlier if step else later
    return None

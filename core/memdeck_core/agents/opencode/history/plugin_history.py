"""The plugin's `RecallHistory`: placing recalls in their turns, and saving their evidence."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.recalls import (
    Call,
    Evidence,
    InjectedIds,
    PastMemory,
    Provenance,
    Purpose,
    RebuiltRecalls,
    Recall,
    RecallCandidates,
    RecallHistory,
)
from memdeck_core.adapter.transcripts import Transcript, TranscriptSource, Turn
from memdeck_core.agents.opencode.history.passed_over import explain_passing_over
from memdeck_core.agents.opencode.history.rebuild import forget_recalls, rebuild_from_traces
from memdeck_core.agents.opencode.history.rewind import Rewind, injected_as_they_were
from memdeck_core.agents.opencode.history.searches import place_searches, search_results
from memdeck_core.agents.opencode.history.stamps import forget_stamps, known_stamps, unsaved_stamps
from memdeck_core.agents.opencode.logged_recalls import logged_queries, place_logged
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import CallIndex, agent_transcripts, bare_call
from memdeck_core.recalls.recalls import past_searches
from memdeck_core.recalls.saved import call_columns, injected_columns, saved_recalls
from memdeck_core.recalls.timeline import Timeline, TimelineEvent
from memdeck_core.store.arrow import as_table, is_in
from memdeck_core.store.tables.audits import RECALLS, STAMPS
from memdeck_core.store.tables.spec import TableSpec

_SEARCH_DELAY_MS = 300
"""Between a model call's start and its search, the plugin fetches messages and embeds the query."""
_TITLE_DELAY_MS = 5000
"""The call for a session's title may still come this long after a short first turn."""


class PluginHistory(RecallHistory):
    """Rebuilds recalls from events, conversations, usage stamps and a replay of the ranking.

    `RecallHistory` describes each method.
    """

    def __init__(self, deck: Deck) -> None:
        self._deck = deck

    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> RebuiltRecalls:
        return rebuild_from_traces(self._deck, scope, event_ids, since, progress)

    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        return CallIndex(self._deck).turns(scope, since)

    def injected_memories(self, recall: Recall) -> list[PastMemory]:
        return injected_as_they_were(self._deck, recall)

    def memories_then(self, call: Call) -> RecallCandidates:
        scopes = self._deck.settings.agent.readable_scopes(call.scope)
        memories = Rewind(self._deck).active_at(call.searched_at, scopes, known_stamps(self._deck))
        vectors = memories.vectors_of(memories.rows)
        return RecallCandidates(memories.rows, vectors, Provenance.REWOUND)

    def place_calls(
        self, session: str, timeline: Timeline, transcripts: TranscriptSource
    ) -> list[Call]:
        events = timeline.recalls_of(session)
        transcript = transcripts.transcript(session)
        placed: list[Call] = []
        searches: list[Call] = []
        if transcript:
            logged = logged_queries(self._deck, events)
            placed += place_logged(logged, transcript)
            placed += _place_in_transcript([e for e in events if e not in logged], transcript)
            searches += place_searches(timeline.searches_of(session), transcript)
        if len(placed) >= len(events):
            return [*placed, *searches]
        # The capture events mark the end of each turn, but a transcript is better evidence.
        guessed = _place_between_captures(events, timeline, session)
        return list({call.event_id: call for call in (*guessed, *placed, *searches)}.values())

    def search_results(self, searches: Sequence[Call]) -> dict[str, InjectedIds]:
        return search_results(self._deck, searches)

    def why_passed_over(self, recall: Recall, ids: Sequence[str]) -> dict[str, str]:
        return explain_passing_over(self._deck, recall, ids)

    def limitations(self) -> list[str]:
        problems = list(agent_transcripts(self._deck).problems)
        if self._deck.embedder() is None:
            problems.append("Embedding is turned off, so no ranking is replayed.")
        return problems

    def usage_stamps(self, progress: Progress) -> pa.Table:
        return known_stamps(self._deck, progress).rows

    def save_before_commit(self) -> None:
        """Save the new stamps, as a commit may set off a cleanup. This needs no embedder."""
        store = self._deck.store
        with store.writing():
            store.table(STAMPS).append(unsaved_stamps(self._deck))

    def save_before_cleanup(self, progress: Progress) -> None:
        """Save the stamps and the rebuilt recalls. Any saved with no embedder improve later."""
        store = self._deck.store
        with store.writing():
            store.table(STAMPS).append(unsaved_stamps(self._deck, progress))
            rows = self._unsaved_recalls(progress)
            saved_rows = saved_recalls(self._deck).rows(rows["eventId"].to_pylist())
            was_saved = is_in(rows["eventId"], saved_rows)
            improved = rows.filter(was_saved)
            if improved.num_rows:
                store.table(RECALLS).rewrite(improved["eventId"].to_pylist(), lambda _: improved)
            store.table(RECALLS).append(rows.filter(pc.invert(was_saved)))

    def unsaved_evidence(self, progress: Progress) -> dict[TableSpec, pa.Table]:
        tables = {
            STAMPS: unsaved_stamps(self._deck, progress),
            RECALLS: self._unsaved_recalls(progress),
        }
        return {spec: rows for spec, rows in tables.items() if rows.num_rows}

    def forget(self, scope: str, event_ids: Collection[str]) -> None:
        forget_stamps(self._deck, scope)
        forget_recalls(self._deck, event_ids)

    def _unsaved_recalls(self, progress: Progress) -> pa.Table:
        """Return the rows of the recalls and searches that are new, or are now better known.

        A row that is already saved never gains text, because that may have been erased since.
        Only a recall that memdeck logged gains its reply, which is hidden if that is a risk.
        """
        parts = rebuild_from_traces(self._deck, progress=progress).parts
        parts += past_searches(self._deck).parts
        saved_rows = saved_recalls(self._deck).rows([call.event_id for call, _ in parts])
        rows = []
        for call, injected in parts:
            saved_row = saved_rows.get(call.event_id)
            row = (saved_row or call_columns(call)) | injected_columns(injected)
            if row["evidence"] == Evidence.LOGGED and row["reply"] is None and call.turn_text:
                row["reply"] = call.turn_text
            if row != saved_row:
                rows.append(row)
        return as_table(RECALLS, rows)


# Placing a session's recalls among its turns. An event says only when it happened.


def _place_in_transcript(events: list[TimelineEvent], transcript: Transcript) -> Iterator[Call]:
    """Yield a call for each event that belongs to one of the transcript's turns."""
    events_by_turn = defaultdict(list)
    for event in events:
        turn = transcript.turn_at(event.at)
        if turn and not _was_over(turn, event):
            events_by_turn[turn.number].append(event)
    for number, turn_events in events_by_turn.items():
        yield from _place_in_turn(turn_events, transcript.turns[number - 1], transcript)


def _place_in_turn(
    events: list[TimelineEvent], turn: Turn, transcript: Transcript
) -> Iterator[Call]:
    gets_title = turn.number == 1 and not transcript.session.is_child
    title_event = _title_event(turn, events) if gets_title else None
    first_event = next(event for event in events if event is not title_event)
    turn_text = turn.reply()
    for event in events:
        if event is title_event:
            purpose = Purpose.TITLE
            step = 0
        else:
            purpose = Purpose.COMPACTION if turn.is_compaction else Purpose.CHAT
            step = turn.step_at(event.at)
        began = turn.steps[step].created if turn.steps else turn.user.created
        query = transcript.query_at(event.at)
        yield Call(
            event_id=event.id,
            scope=event.scope,
            session_id=event.session,
            timestamp=event.at,
            count=event.count,
            searched_at=min(event.at, began + _SEARCH_DELAY_MS),
            turn=turn.number,
            step=step,
            purpose=purpose,
            opens_turn=event is first_event and purpose is Purpose.CHAT,
            query=query,
            reply=turn.reply(step),
            turn_text=turn_text,
            query_source=Provenance.CONVERSATION if query else Provenance.NONE,
            reply_source=Provenance.CONVERSATION,
        )


def _place_between_captures(
    events: list[TimelineEvent], timeline: Timeline, session: str
) -> Iterator[Call]:
    """Place events without a transcript. A turn ends with a capture, which holds its reply."""
    captures = timeline.turn_ends_of(session)
    capture_times = [capture.at for capture in captures]
    opened_turns = set()
    for event in events:
        index = bisect_right(capture_times, event.at)
        opens_turn = index not in opened_turns
        opened_turns.add(index)
        # A capture holds the whole turn's text, which is the reply only to its first call.
        reply = timeline.text_of(captures[index]) if opens_turn and index < len(captures) else ""
        yield replace(
            bare_call(event),
            turn=index + 1,
            opens_turn=opens_turn,
            reply=reply or None,
            reply_source=Provenance.CAPTURE if reply else Provenance.NONE,
        )


def _was_over(turn: Turn, event: TimelineEvent) -> bool:
    """Return whether the turn had ended, so that the recall is of a turn that the user undid."""
    ended = turn.steps[-1].completed if turn.steps else 0
    grace = _TITLE_DELAY_MS if turn.number == 1 else 0
    return 0 < ended < event.at - grace


def _title_event(turn: Turn, events: list[TimelineEvent]) -> TimelineEvent | None:
    """Return the recall of the call that titles a session.

    That call starts beside the first step, so it shows as a second event within one step.
    """
    for earlier, later in pairwise(events):
        step = turn.step_at(earlier.at)
        if step == turn.step_at(later.at):
            return earlier if step else later
    return None

"""The plugin's past recalls. The plugin logs only that a recall happened, so they are rebuilt."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from memdeck_core.adapter.recalls import Call, Past, PastMemory, Rebuilt, Recall, RecallHistory
from memdeck_core.adapter.transcripts import TranscriptSource
from memdeck_core.agents.opencode.history.conversations import current_conversations
from memdeck_core.agents.opencode.history.evidence import evidence_to_write, write_evidence
from memdeck_core.agents.opencode.history.past import injected_as_they_were, rewound_memories
from memdeck_core.agents.opencode.history.placing import place_between_captures, place_in_transcript
from memdeck_core.agents.opencode.history.recalls import forget_recalls, rebuild_from_traces
from memdeck_core.agents.opencode.history.saved_stamps import write_stamps
from memdeck_core.agents.opencode.history.stamps import forget_stamps, known_stamps
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.timeline import Timeline
from memdeck_core.store.tables.spec import TableSpec


class PluginHistory(RecallHistory):
    """Rebuilds recalls from events, conversations, usage stamps and a replay of the ranking."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck

    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> Rebuilt:
        return rebuild_from_traces(self._deck, scope, event_ids, since, progress)

    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        return Calls(self._deck).turns(scope, since)

    def injected_memories(self, recall: Recall) -> list[PastMemory]:
        return injected_as_they_were(self._deck, recall)

    def memories_then(self, call: Call) -> Past:
        return rewound_memories(self._deck, call)

    def place_calls(
        self, session: str, timeline: Timeline, transcripts: TranscriptSource
    ) -> list[Call]:
        events = timeline.recalls_of(session)
        transcript = transcripts.transcript(session)
        placed = list(place_in_transcript(events, transcript)) if transcript else []
        if len(placed) >= len(events):
            return placed
        # The capture events mark the end of each turn, but a transcript is better evidence.
        guessed = place_between_captures(events, timeline.idles_of(session), timeline.text_of)
        return list({call.event_id: call for call in (*guessed, *placed)}.values())

    def limitations(self) -> list[str]:
        problems = list(current_conversations(self._deck).problems)
        if self._deck.embedder() is None:
            problems.append("Embedding is turned off, so no ranking is replayed.")
        return problems

    def usage_stamps(self, progress: Progress) -> pa.Table:
        return known_stamps(self._deck, progress).rows

    def save_before_commit(self) -> None:
        write_stamps(self._deck)

    def save_before_cleanup(self, progress: Progress) -> None:
        write_evidence(self._deck, progress)

    def unsaved_evidence(self, progress: Progress) -> dict[TableSpec, pa.Table]:
        return evidence_to_write(self._deck, progress)

    def forget(self, scope: str, event_ids: Collection[str]) -> None:
        forget_stamps(self._deck, scope)
        forget_recalls(self._deck, event_ids)

"""Claude Code's past recalls. A turn's recall is the memories that the model read in it."""

import heapq
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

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
)
from memdeck_core.agents.claude_code.home import ClaudeHome
from memdeck_core.agents.claude_code.index import links_in
from memdeck_core.agents.claude_code.memory_files import MemoryFile, field
from memdeck_core.agents.claude_code.records import (
    LOAD_INDEX,
    READ,
    RecordedTurn,
    is_subagent,
    read_turn,
)
from memdeck_core.agents.claude_code.rows import FileDetails, FileIds, natural_id
from memdeck_core.agents.claude_code.turn_log import MemoryPaths, TurnLog, TurnSummary
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress, with_progress
from memdeck_core.recalls.recalls import LoggedRecalls
from memdeck_core.scopes.names import PROJECT_PREFIX
from memdeck_core.store.arrow import is_in

_STAMPS = pa.schema({"id": pa.string(), "scope": pa.string(), "at": pa.int64()})


@dataclass(frozen=True)
class _MemoryTurn:
    """A turn in a project that has memories."""

    path: Path
    summary: TurnSummary
    scope: str
    ids: tuple[str, ...]
    opening: TurnSummary
    """The turn of its session in which the index was last loaded, or else the first."""


def _read(path: Path, summary: TurnSummary) -> RecordedTurn | None:
    """Return a turn's texts, or None if its transcript has just gone or been rewritten."""
    with suppress(OSError):
        turn = read_turn(path, summary.offsets)
        if turn and turn.user.id == summary.id:
            return turn
    return None


class TranscriptHistory(LoggedRecalls):
    """The recalls in the transcripts, and memdeck's own. `RecallHistory` describes each method."""

    def __init__(self, deck: Deck) -> None:
        super().__init__(deck)
        self._home = deck.shared(ClaudeHome)
        self._turns: dict[str, _MemoryTurn] = {}
        """The turns at the last look, by id, oldest first."""

    def catch_up(self, progress: Progress) -> None:
        self._deck.shared(TurnLog).current(progress)

    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> RebuiltRecalls:
        turns = self._select(scope, since, progress)
        if event_ids is not None:
            wanted = set(event_ids)
            turns = [turn for turn in turns if turn.summary.id in wanted]
        parts = [
            (_call_of(turn), InjectedIds(turn.ids, Evidence.RECORDED, Provenance.CONVERSATION))
            for turn in with_progress(turns, "Reading turns", progress)
        ]
        parts += super().recalls(scope, event_ids, since, progress).parts
        parts.sort(key=lambda part: part[0].timestamp)
        return RebuiltRecalls(parts, self.limitations())

    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        recorded = map(_call_of, reversed(self._select(scope, since, no_progress)))
        logged = super().recent_turns(scope, since)
        return heapq.merge(recorded, logged, key=lambda call: call.timestamp, reverse=True)

    def injected_memories(self, recall: Recall) -> list[PastMemory]:
        turn = self._find(recall.event_id)
        recorded = _read(turn.path, turn.summary) if turn else None
        paths = MemoryPaths(self._home)
        ids = FileIds(self._deck.settings)
        as_read: dict[str, tuple[str, str]] = {}
        for tool in recorded.tools if recorded else ():
            place = paths.locate(tool.arguments.get("file_path"))
            if place and tool.name == READ and tool.output:
                as_read.setdefault(ids.id_then(natural_id(*place)), (place[0], tool.output))
        return [_as_it_was(now, as_read.get(now.id)) for now in super().injected_memories(recall)]

    def why_passed_over(self, recall: Recall, ids: Sequence[str]) -> dict[str, str]:
        """Say whether the index, as the session was given it, pointed to each memory."""
        turn = self._find(recall.event_id)
        recorded = _read(turn.path, turn.opening) if turn else None
        indexes = (
            [tool.output for tool in recorded.tools if tool.name == LOAD_INDEX] if recorded else []
        )
        if not indexes:
            return dict.fromkeys(ids, "not opened")
        names = {link.name for line in "\n".join(indexes).splitlines() for link in links_in(line)}
        reasons = {}
        for memory in filter(None, map(self._deck.memories().get, ids)):
            is_listed = FileDetails.of(memory.row).name in names
            reasons[memory.id] = (
                "in the index, but not opened"
                if is_listed
                else "no loaded index line pointed to it"
            )
        return reasons

    def memories_then(self, call: Call) -> RecallCandidates:
        """Return the memories of the scope whose files have not been written since the turn."""
        memories = self._deck.memories()
        turn = self._find(call.event_id)
        rows = memories.within([call.scope])
        was_there = pc.less_equal(rows["timestamp"], call.timestamp)
        rows = rows.filter(pc.or_(was_there, is_in(rows["id"], turn.ids if turn else ())))
        # The notes in the index were given to the model without its asking.
        rows = rows.filter(pc.not_equal(rows["category"], "index"))
        return RecallCandidates(rows, memories.vectors_of(rows), Provenance.PRESENT)

    def limitations(self) -> list[str]:
        return list(self._home.transcripts.current().problems)

    def usage_stamps(self, progress: Progress) -> pa.Table:
        stamps = [
            {"id": id_, "scope": turn.scope, "at": turn.summary.time}
            for turn in self._select(None, None, progress)
            for id_ in turn.ids
        ]
        return pa.Table.from_pylist(stamps, _STAMPS)

    def forget(self, scope: str, event_ids: Collection[str]) -> None:
        self._deck.shared(TurnLog).clear()

    def _find(self, turn_id: str) -> _MemoryTurn | None:
        if turn_id not in self._turns:
            self._select(None, None, no_progress)
        return self._turns.get(turn_id)

    def _select(
        self, scope: str | None, since: int | None, progress: Progress
    ) -> list[_MemoryTurn]:
        """Return the turns that pass the filters, oldest first."""
        scopes = {folder.scope for folder in self._home.folders()}
        ids = FileIds(self._deck.settings)
        turns: dict[str, _MemoryTurn] = {}
        for path, summaries in self._deck.shared(TurnLog).current(progress).items():
            opening = None
            for summary in summaries:
                opening = summary if summary.loads_index or not opening else opening
                # An older Claude Code does not record that it loaded the index.
                turn_scope = opening.scope or summary.scope or PROJECT_PREFIX + path.parent.name
                counts = summary.natural_ids or not is_subagent(path)
                if summary.is_answered and counts and turn_scope in scopes:
                    read_ids = tuple(map(ids.id_then, summary.natural_ids))
                    # A forked session repeats the turns of the one that it came from.
                    turn = _MemoryTurn(path, summary, turn_scope, read_ids, opening)
                    turns.setdefault(summary.id, turn)
        self._turns = dict(sorted(turns.items(), key=lambda item: item[1].summary.time))
        return [
            turn
            for turn in self._turns.values()
            if scope in (None, turn.scope) and turn.summary.time >= (since or 0)
        ]


def _as_it_was(now: PastMemory, as_read: tuple[str, str] | None) -> PastMemory:
    """Return a memory as the model read it, given the scope and the content of its file then."""
    if as_read is None:
        return now
    scope, content = as_read
    file = MemoryFile.parse(content.encode())
    category = field(file.head, "type") or None
    return PastMemory(now.id, file.text, scope, category, Provenance.CONVERSATION, now.status_now)


def _call_of(turn: _MemoryTurn) -> Call:
    recorded = _read(turn.path, turn.summary)
    source = Provenance.CONVERSATION if recorded else Provenance.NONE
    return Call(
        event_id=turn.summary.id,
        scope=turn.scope,
        session_id=turn.path.stem,
        timestamp=turn.summary.time,
        count=len(turn.ids),
        searched_at=turn.summary.time,
        turn=turn.summary.number,
        step=0,
        purpose=Purpose.CHAT,
        query=recorded.user.text if recorded else None,
        reply=recorded.reply if recorded else None,
        query_source=source,
        reply_source=source,
        turn_text=recorded.reply if recorded else "",
    )

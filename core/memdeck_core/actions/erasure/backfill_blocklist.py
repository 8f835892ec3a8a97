"""Keeping erased text, which the agent's conversations still hold, from being read back in.

Only while an erasure runs is its text known, so that is when the conversations are checked. The
blocklist keeps digests of ids: one of the text itself would let a guess at it be confirmed.
"""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Collection

import pyarrow.compute as pc

from memdeck_core.actions.erasure.traces import ErasureTarget, Traces
from memdeck_core.adapter.transcripts import AgentSession, Transcript, Turn
from memdeck_core.deck import Deck
from memdeck_core.journal.erasure_record import ERASURE_KINDS, blocklist_keys
from memdeck_core.journal.log import Action, history
from memdeck_core.journal.steps import Insert
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import agent_transcripts
from memdeck_core.scopes.catalog import sessions_of
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, TASKS
from memdeck_core.store.tables.episodes import BACKFILL_BLOCKLIST
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.text.jsontext import compact
from memdeck_core.text.quotes import Quotes

_TABLES_OF_TASK_ERASURE = {TASKS.name, row_versions_of(TASKS).name, ""}
"""Erasing task episodes touches only these tables. The empty name is that of its purge."""


class Blocklist:
    """What the erasures so far keep a backfill from reading."""

    def __init__(self, deck: Deck) -> None:
        rows = deck.store.snapshot(BACKFILL_BLOCKLIST).read()
        self.messages: set[str] = set(pc.list_flatten(rows["messages"]).to_pylist())
        """The `blocklist_digest` of each blocked message."""
        sessions = dict(zip(rows["id"].to_pylist(), rows["sessions"].to_pylist(), strict=True))
        self._checked_by_erasure: list[tuple[int, set[str]]] = []
        for action in filter(_erased_text, history(deck)):
            # An erasure that a restore carried over has no row, and so has checked no session.
            checked: set[str] = set()
            for key in blocklist_keys(action.effects):
                checked.update(sessions.get(key) or ())
            self._checked_by_erasure.append((action.timestamp, checked))

    def unchecked_until(self, session_id: str) -> int:
        """Return the time of the last erasure that could not read this session, or 0."""
        digest = blocklist_digest(session_id)
        times = [time for time, checked in self._checked_by_erasure if digest not in checked]
        return max(times, default=0)


def blocklist_digest(*ids: str) -> str:
    """Return the digest of a session's id, or of that and a message's id."""
    return hashlib.sha256(" ".join(ids).encode(errors="replace")).hexdigest()[:32]


def block_turns(
    deck: Deck, target: ErasureTarget, all_traces: Collection[Traces], progress: Progress
) -> Insert:
    """Return the step that blocks the scope, and each turn that holds the text or loses its record.

    A turn is blocked whole, since its other half usually says the same in other words.
    """
    transcripts = agent_transcripts(deck)
    event_times = _event_times_by_session(deck, all_traces)
    sessions_in_scope = set()
    if target.scope is not None:
        sessions_in_scope = {session.id for session in sessions_of(deck, target.scope)}
    session_ids = [id_ for id_, session in transcripts.sessions.items() if not session.is_child]
    checked = []
    blocked = []
    for done, session_id in enumerate(session_ids):
        progress(f"Checking {deck.agent.title}'s conversations", done, len(session_ids))
        transcript = transcripts.transcript(session_id)
        if transcript is None:
            continue
        checked.append(blocklist_digest(session_id))
        turns = transcript.turns
        if session_id not in sessions_in_scope:
            turns = _affected_turns(transcript, target.quotes, event_times[session_id])
        for turn in turns:
            for message in (turn.user, *turn.steps):
                blocked.append(blocklist_digest(session_id, message.id))
    return blocklist_entry(checked, blocked)


def blocklist_entry(checked_sessions: list[str], blocked_messages: list[str]) -> Insert:
    """Return the step that records these digests."""
    row = {"id": str(uuid.uuid4()), "sessions": checked_sessions, "messages": blocked_messages}
    return Insert(BACKFILL_BLOCKLIST, [row])


def sessions_holding(deck: Deck, quotes: Quotes) -> list[AgentSession]:
    """Return the sessions in which the text stands, oldest first, those of sub-agents included."""
    transcripts = agent_transcripts(deck)
    sessions = []
    for session in transcripts.sessions.values():
        transcript = transcripts.transcript(session.id)
        if transcript and any(_turn_holds(turn, quotes) for turn in transcript.turns):
            sessions.append(session)
    return sorted(sessions, key=lambda session: session.created)


def _erased_text(action: Action) -> bool:
    """Return whether an action erased anything that a backfill could bring back."""
    if action.kind not in ERASURE_KINDS:
        return False
    return any(effect.table not in _TABLES_OF_TASK_ERASURE for effect in action.effects)


def _event_times_by_session(deck: Deck, all_traces: Collection[Traces]) -> dict[str, list[int]]:
    """Return the times of the events that lose text, in themselves or in their saved recall."""
    event_ids: set[str] = set()
    for traces in all_traces:
        event_ids.update(traces.rows.get(EVENTS, ()), traces.cuts.get(EVENTS, ()))
        for (spec, _), keys in traces.cells.items():
            if spec is RECALLS:
                event_ids.update(keys)
    events = deck.events().rows
    events = events.filter(
        pc.and_(is_in(events["id"], event_ids), pc.is_finite(events["timestamp"]))
    )
    times = defaultdict(list)
    for event in events.select(["sessionID", "timestamp"]).to_pylist():
        times[event["sessionID"]].append(int(event["timestamp"]))
    return times


def _affected_turns(transcript: Transcript, quotes: Quotes, event_times: list[int]) -> list[Turn]:
    turns_at_events = [transcript.turn_at(time) for time in event_times]
    numbers = {turn.number for turn in turns_at_events if turn}
    return [
        turn for turn in transcript.turns if turn.number in numbers or _turn_holds(turn, quotes)
    ]


def _turn_holds(turn: Turn, quotes: Quotes) -> bool:
    """Search the joined reply and the tool calls too, since a memory often comes from those."""
    tools = [tool for step in turn.steps for tool in step.tools]
    texts = [message.text for message in (turn.user, *turn.steps)]
    texts.append(turn.reply())
    texts.extend(tool.output for tool in tools)
    if any(quotes.in_text(text) for text in texts):
        return True
    return any(quotes.in_cell(compact(tool.arguments), "argumentsJson") for tool in tools)

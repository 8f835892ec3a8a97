"""Keeping erased text, which OpenCode's conversations still hold, from being read back in.

Only while an erasure runs is its text known, so that is when the conversations are checked. What
is kept is digests of ids: one of the text itself would let a guess at it be confirmed.
"""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Collection

import pyarrow.compute as pc

from memdeck_core.actions.erasure.traces import Target, Traces
from memdeck_core.adapter.transcripts import Session, Transcript, Turn
from memdeck_core.deck import Deck
from memdeck_core.journal import reading
from memdeck_core.journal.log import Action
from memdeck_core.journal.steps import Insert
from memdeck_core.progress import Progress
from memdeck_core.recalls.transcripts import agent_transcripts
from memdeck_core.scopes.sessions import sessions_of
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.store.tables.common import EVENTS, TASKS
from memdeck_core.store.tables.episodes import BACKFILL_BLOCKLIST
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.text.jsontext import compact
from memdeck_core.text.quotes import Quotes

_OF_TASKS_ALONE = {TASKS.name, row_versions_of(TASKS).name, ""}
"""The tables that erasing task episodes touches. A purge names none."""


def digest(*ids: str) -> str:
    """Of a session's id, or of that and a message's."""
    return hashlib.sha256(" ".join(ids).encode(errors="replace")).hexdigest()[:32]


def bar_turns(deck: Deck, target: Target, found: Collection[Traces], progress: Progress) -> Insert:
    """The step that bars the scope, and each turn that holds the text or whose record goes.

    A turn goes whole, since its other half usually says the same in other words.
    """
    talks, moments, quotes = agent_transcripts(deck), _moments(deck, found), target.quotes
    whole = {s.id for s in sessions_of(deck, target.scope)} if target.scope is not None else set()
    sessions = [id_ for id_, session in talks.sessions.items() if not session.is_child]
    checked, barred = [], []
    for done, id_ in enumerate(sessions):
        progress("Checking OpenCode's conversations", done, len(sessions))
        if transcript := talks.transcript(id_):
            checked.append(digest(id_))
            turns = transcript.turns if id_ in whole else _turns(transcript, quotes, moments[id_])
            barred += [digest(id_, m.id) for turn in turns for m in (turn.user, *turn.steps)]
    return barring_record(checked, barred)


def barring_record(checked: list[str], barred: list[str]) -> Insert:
    """Return the step that records the digests of the checked sessions and barred messages."""
    return Insert(
        BACKFILL_BLOCKLIST, [{"id": str(uuid.uuid4()), "sessions": checked, "messages": barred}]
    )


def sessions_holding(deck: Deck, quotes: Quotes) -> list[Session]:
    """Return OpenCode's sessions in which the text stands, those of sub-agents included."""
    talks = agent_transcripts(deck)
    holding = []
    for session in talks.sessions.values():
        transcript = talks.transcript(session.id)
        if transcript and any(_holds(turn, quotes) for turn in transcript.turns):
            holding.append(session)
    return sorted(holding, key=lambda session: session.created)


class Bars:
    """What the erasures so far keep from being read."""

    def __init__(self, deck: Deck) -> None:
        rows = deck.store.snapshot(BACKFILL_BLOCKLIST).read()
        self.messages: set[str] = set(pc.list_flatten(rows["messages"]).to_pylist())
        """By digest."""
        checked = dict(zip(rows["id"].to_pylist(), rows["sessions"].to_pylist(), strict=True))
        self._erasures = [
            (action.timestamp, {s for key in _records(action) for s in checked.get(key) or ()})
            for action in reading.history(deck)
            if _erased_text(action)
        ]

    def unchecked_until(self, session: str) -> int:
        """The time of the last erasure that could not read this session, or 0 if all could."""
        own = digest(session)
        return max((when for when, checked in self._erasures if own not in checked), default=0)


def _records(action: Action) -> list[str]:
    return [
        key
        for effect in action.effects
        if effect.table == BACKFILL_BLOCKLIST.name
        for key in effect.keys
    ]


def _erased_text(action: Action) -> bool:
    """An erasure that a restore carried over has no record, and so counts as having read none."""
    is_erasure = action.kind in ("erase", "decommission")
    return is_erasure and not {effect.table for effect in action.effects} <= _OF_TASKS_ALONE


def _moments(deck: Deck, found: Collection[Traces]) -> dict[str, list[int]]:
    """By session, when each event was that goes, or whose saved message or reply does."""
    ids = {id_ for traces in found for id_ in traces.rows.get(EVENTS, ())}
    for traces in found:
        ids.update(traces.cuts.get(EVENTS, ()))
        ids.update(*(keys for (spec, _), keys in traces.cells.items() if spec is RECALLS))
    events, moments = deck.events().rows, defaultdict(list)
    events = events.filter(pc.and_(is_in(events["id"], ids), pc.is_finite(events["timestamp"])))
    for event in events.select(["sessionID", "timestamp"]).to_pylist():
        moments[event["sessionID"]].append(int(event["timestamp"]))
    return moments


def _turns(transcript: Transcript, quotes: Quotes, moments: list[int]) -> list[Turn]:
    recorded = {turn.number for moment in moments if (turn := transcript.turn_at(moment))}
    return [t for t in transcript.turns if t.number in recorded or _holds(t, quotes)]


def _holds(turn: Turn, quotes: Quotes) -> bool:
    """A memory is often several steps' replies joined, or what a tool was asked to remember."""
    tools = [tool for step in turn.steps for tool in step.tools]
    texts = (
        *(message.text for message in (turn.user, *turn.steps)),
        turn.reply(),
        *(tool.output for tool in tools),
    )
    if any(quotes.in_text(text) for text in texts):
        return True
    return any(quotes.in_cell(compact(tool.arguments), "argumentsJson") for tool in tools)

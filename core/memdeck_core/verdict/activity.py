"""Whether the agent was at work in the last week, and whether its memory took part."""

from collections.abc import Iterator
from dataclasses import dataclass

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import Harm, Todo
from memdeck_core.adapter.transcripts import AgentSession
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.health.advice import WEEK
from memdeck_core.health.counting import EventKind, event_counts
from memdeck_core.recalls.calls import agent_transcripts
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.scopes.catalog import list_scopes
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted

_SESSIONS_READ = 30
"""Only the newest sessions are read, since an older one is seldom taken up again."""


@dataclass(frozen=True)
class Activity:
    """What happened since `start`, which is a week ago unless the window is shorter."""

    start: int
    is_whole_week: bool
    has_events: bool
    """Whether anything was captured or recalled."""
    turns: int
    """The answered turns, which are counted only if there are no events.

    For an agent that logs no events, the count may stop at 1, which shows that it was not idle.
    """

    @property
    def is_idle(self) -> bool:
        """Whether there is no sign of the agent at all."""
        return not self.has_events and not self.turns

    @property
    def period(self) -> str:
        """The period, as it ends a sentence."""
        return "in the last 7 days" if self.is_whole_week else f"since {format_time(self.start)}"


def recent_activity(deck: Deck, scope: str | None, since: int | None) -> Activity | None:
    """Return the latest activity, or None for an agent that leaves no trace of any."""
    week_ago = deck.now() - WEEK
    start = max(since or 0, week_ago)
    tally = event_counts(deck).tally(None if scope is None else (scope,), start)
    has_events = bool(tally.attempts or tally.recalls or tally.events[EventKind.CONSIDERED])
    if not (has_events or deck.agent.transcripts or _logs_events(deck)):
        return None
    turns = 0 if has_events else _count_turns(deck, scope, start)
    return Activity(start, start == week_ago, has_events, turns)


def silence_todos(deck: Deck, activity: Activity | None) -> Iterator[Todo]:
    """Yield the warning for conversations in which memory took no part."""
    if activity is None or activity.has_events or not activity.turns or not _logs_events(deck):
        return
    agent = deck.agent
    yield Todo(
        f"{agent.title} answered {counted(activity.turns, 'turn')} {activity.period}, and "
        "nothing was captured or recalled.",
        f"Check that {agent.component} is loaded and uses this store, then restart {agent.title}.",
        kind="capture",  # An agent's own check of capture may find the same.
        headline="Conversations, but no capture or recall",
        harm=Harm.BROKEN,
    )


def _logs_events(deck: Deck) -> bool:
    return Capability.EVENTS in deck.agent.capabilities and deck.store.snapshot(EVENTS).exists


def _count_turns(deck: Deck, scope: str | None, start: int) -> int:
    if not _logs_events(deck) and any(recent_turns(deck, scope, start)):
        return 1  # Counting the rest would mean reading whole transcripts.
    transcripts = agent_transcripts(deck)
    sessions: list[AgentSession] = list(transcripts.sessions.values())
    if scope is not None:
        folders = {info.directory for info in list_scopes(deck) if info.scope == scope}
        sessions = [session for session in sessions if session.project_folder in folders]
    sessions.sort(key=lambda session: session.created, reverse=True)
    count = 0
    for session in sessions[:_SESSIONS_READ]:
        transcript = transcripts.transcript(session.id)
        for turn in transcript.turns if transcript else ():
            if turn.user.created >= start and turn.reply():
                count += 1
    return count

"""Checking whether capture has stopped. The plugin swallows its errors, so nobody is told."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.checks import CheckResult, Harm, HealthLevel, Todo
from memdeck_core.adapter.recalls import Evidence, Purpose
from memdeck_core.agents.opencode.history.conversations import current_conversations
from memdeck_core.clock import MINUTE, format_time
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import CallIndex
from memdeck_core.recalls.timeline import as_events
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE
from memdeck_core.text.display import counted

_FAILURES_IN_A_ROW = 3
_SKIPS_IN_A_ROW = 20
_SESSIONS_READ = 20
_PAUSE_BETWEEN_TURNS = 10 * MINUTE
"""Recalls further apart than this belong to different turns, unless a transcript says more."""
_LATEST_TIME = 2**62
"""A stored time is a float, and can be too large for Arrow's integers."""


def check_capture(deck: Deck, progress: Progress) -> CheckResult:
    """Check that the plugin still considers replies, and stores those that are worth it."""
    events = deck.events().within(kind=CAPTURE).sort_by("timestamp")
    captures = events.filter(pc.match_substring(events["metadataJson"], "auto-capture"))
    calls = CallIndex(deck)
    problems = [
        *_plugin_is_silent(deck),
        *_hook_is_silent(calls, captures),
        *_embedder_keeps_failing(captures),
        *_replies_are_empty(captures),
    ]
    if problems:
        headline = "Capture has stopped"
        stopped = [replace(each, headline=headline, harm=Harm.BROKEN) for each in problems]
        return CheckResult(problems=stopped)
    if not captures.num_rows:
        return CheckResult.unchecked("The plugin has logged no automatic capture here yet.")
    stored = captures.filter(pc.equal(captures["outcome"], "stored"))
    last_stored = pc.max(stored["timestamp"]).as_py() or 0
    later = captures.filter(pc.greater(captures["timestamp"], last_stored))
    reasons = Counter(later["skipReason"].to_pylist())
    skipped = reasons["no-positive-signal"] + reasons["below-min-chars"]
    summary = f"Last automatic capture: {format_time(last_stored)}."
    if skipped < _SKIPS_IN_A_ROW:
        return CheckResult(summary)
    cause = f"{summary} Since then {skipped:,} replies were too short or had no success word."
    remedy = "Audit the skips (`memdeck audit start`) to see whether anything lasting was lost."
    headline = "No reply has been stored for a while"
    return CheckResult.of(Todo(cause, remedy, HealthLevel.WATCH, headline=headline, harm=Harm.LOST))


def _plugin_is_silent(deck: Deck) -> Iterator[Todo]:
    """Yield a problem if OpenCode has gone on answering after the plugin's last event."""
    events = deck.events().rows
    conversations = current_conversations(deck)  # Without those of other clients.
    events = events.filter(is_in(events["sessionID"], conversations.sessions))
    if not events.num_rows:  # These conversations may never have used this store.
        return
    last_event = pc.max(events["timestamp"]).as_py()
    newest_first = sorted(conversations.sessions.values(), key=lambda session: -session.created)
    answered = 0
    for session in newest_first[:_SESSIONS_READ]:
        transcript = conversations.transcript(session.id)
        turns = transcript.turns if transcript else []
        answered += sum(1 for turn in turns if turn.user.created > last_event and turn.reply())
    if answered >= _FAILURES_IN_A_ROW:
        yield Todo(
            f"Capture has stopped: OpenCode has answered {counted(answered, 'turn')} since the "
            f"plugin's last event ({format_time(last_event)}). It is not loaded, or writes "
            "elsewhere.",
            "Check OpenCode's plugin list, dbPath and OpenCode's log, then restart OpenCode.",
        )


def _hook_is_silent(calls: CallIndex, captures: pa.Table) -> Iterator[Todo]:
    """Yield a problem if the plugin still recalls, but no longer considers any reply."""
    last_capture = pc.max(captures["timestamp"]).as_py() or 0
    recalls = calls.timeline.select(since=int(min(max(last_capture, 0), _LATEST_TIME)) + 1)
    saved = calls.saved.rows(recalls["id"].to_pylist())
    made_by_memdeck = [id_ for id_, row in saved.items() if row["evidence"] == Evidence.LOGGED]
    recalls = recalls.filter(pc.invert(is_in(recalls["id"], made_by_memdeck)))
    turns = set()
    for event in as_events(recalls):
        call = calls.of(event)
        session = calls.conversations.sessions.get(event.session)
        is_subagent = session is not None and session.is_child
        if call.purpose is Purpose.UNKNOWN:
            turns.add((event.session, event.at // _PAUSE_BETWEEN_TURNS))
        elif call.opens_turn and not is_subagent:
            turns.add((event.session, call.turn or 0))
    if len(turns) > _FAILURES_IN_A_ROW:
        yield Todo(
            f"Capture has stopped: {counted(len(turns), 'turn')} had a recall since the last "
            f"capture event ({format_time(last_capture)}), and none was considered for capture.",
            "Restart OpenCode, and look in its log. Removing old versions under a running plugin "
            "does this.",
        )


def _embedder_keeps_failing(captures: pa.Table) -> Iterator[Todo]:
    if _ends_in_skips(captures, "embedding-unavailable", "stored", _FAILURES_IN_A_ROW):
        yield Todo(
            f"Capture has stopped: the last {_FAILURES_IN_A_ROW} replies worth storing were lost "
            "because the embedder failed.",
            "See the embedder check. The lost replies are among the skipped captures.",
        )


def _replies_are_empty(captures: pa.Table) -> Iterator[Todo]:
    if _ends_in_skips(captures, "empty-buffer", "considered", _SKIPS_IN_A_ROW):
        yield Todo(
            f"Capture has stopped: the plugin saw no reply in the last {_SKIPS_IN_A_ROW} turns.",
            "Upgrade the plugin: this version of OpenCode may not give it the text.",
        )


def _ends_in_skips(captures: pa.Table, reason: str, success: str, count: int) -> bool:
    """Return whether `count` skips for this reason have followed the last successful outcome."""
    is_success = pc.equal(captures["outcome"], success)
    attempts = captures.filter(pc.or_(is_success, pc.equal(captures["skipReason"], reason)))
    return bool(attempts["outcome"][-count:].to_pylist() == ["skipped"] * count)

"""Whether capture has stopped. The plugin swallows its errors, so nobody is told."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.checks import Check, Fault, Result, Status
from memdeck_core.adapter.recalls import Evidence, Purpose
from memdeck_core.clock import MINUTE, format_time
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.timeline import as_events
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE
from memdeck_core.text.display import counted

_IN_A_ROW = 3
_A_DRY_SPELL = 20
_A_PAUSE = 10 * MINUTE
"""Recalls further apart than this are of different turns, if no transcript says which."""
_NEWEST_SESSIONS = 20


def _run(deck: Deck, progress: Progress) -> Result:
    events = deck.events().within(kind=CAPTURE).sort_by("timestamp")
    automatic = events.filter(pc.match_substring(events["metadataJson"], "auto-capture"))
    calls = Calls(deck)
    faults = [*_silent_plugin(deck, calls), *_silent_hook(calls, automatic), *_failing(automatic)]
    if not (faults or automatic.num_rows):
        return Result(Status.UNCHECKED, "The plugin has logged no automatic capture here yet.")
    stored = automatic.filter(pc.equal(automatic["outcome"], "stored"))
    last = pc.max(stored["timestamp"]).as_py() or 0
    since = automatic.filter(pc.greater(automatic["timestamp"], last))
    reasons = Counter(since["skipReason"].to_pylist())
    skipped = reasons["no-positive-signal"] + reasons["below-min-chars"]
    detail = f"Last automatic capture: {format_time(last)}."
    if not faults and skipped >= _A_DRY_SPELL:
        return Result(
            Status.ADVICE,
            f"{detail} Since then {skipped:,} replies were too short or had no success word.",
            "Audit the skips (`memdeck audit start`) to see whether anything lasting was lost.",
        )
    return Result.of(faults, detail)


def _silent_plugin(deck: Deck, calls: Calls) -> Iterator[Fault]:
    events, talks = deck.events().rows, calls.conversations
    logged = set(pc.unique(events["sessionID"]).to_pylist())
    if logged.isdisjoint(talks.sessions):  # These conversations may never have used this store.
        return
    last = pc.max(events.filter(is_in(events["sessionID"], talks.sessions))["timestamp"]).as_py()
    newest = sorted(talks.sessions.values(), key=lambda session: -session.created)
    transcripts = (talks.transcript(s.id) for s in newest[:_NEWEST_SESSIONS])
    turns = [
        t for each in transcripts if each for t in each.turns if t.user.created > last and t.reply()
    ]
    if len(turns) >= _IN_A_ROW:
        yield (
            f"Capture has stopped: OpenCode has answered {counted(len(turns), 'turn')} since the "
            f"plugin's last event ({format_time(last)}). It is not loaded, or writes elsewhere.",
            "Check OpenCode's plugin list, dbPath and OpenCode's log, then restart OpenCode.",
        )


def _silent_hook(calls: Calls, captures: pa.Table) -> Iterator[Fault]:
    last = pc.max(captures["timestamp"]).as_py() or 0
    recalls = calls.timeline.select(since=int(min(max(last, 0), 2**62)) + 1)
    ours = calls.saved.rows(recalls["id"].to_pylist())
    logged = [id_ for id_, row in ours.items() if row["evidence"] == Evidence.LOGGED]
    recalls = recalls.filter(pc.invert(is_in(recalls["id"], logged)))
    turns = set()
    for event in as_events(recalls):
        call = calls.of(event)
        if call.purpose is Purpose.UNKNOWN:
            turns.add((event.session, event.at // _A_PAUSE))
        elif call.opens_turn and not _is_child(calls, event.session):
            turns.add((event.session, call.turn or 0))
    if len(turns) > _IN_A_ROW:
        yield (
            f"Capture has stopped: {counted(len(turns), 'turn')} had a recall since the last "
            f"capture event ({format_time(last)}), and none was considered for capture.",
            "Restart OpenCode, and look in its log. Removing old versions under a running plugin "
            "does this.",
        )


def _is_child(calls: Calls, session_id: str) -> bool:
    session = calls.conversations.sessions.get(session_id)
    return bool(session and session.is_child)


def _failing(captures: pa.Table) -> Iterator[Fault]:
    stored = pc.equal(captures["outcome"], "stored")
    tried = captures.filter(
        pc.or_(stored, pc.equal(captures["skipReason"], "embedding-unavailable"))
    )
    if tried["outcome"][-_IN_A_ROW:].to_pylist() == ["skipped"] * _IN_A_ROW:
        yield (
            f"Capture has stopped: the last {_IN_A_ROW} replies worth storing were lost because "
            "the embedder failed.",
            "See the embedder check. The lost replies are among the skipped captures.",
        )
    idles = captures.filter(
        pc.or_(
            pc.equal(captures["outcome"], "considered"),
            pc.equal(captures["skipReason"], "empty-buffer"),
        )
    )
    if idles["outcome"][-_A_DRY_SPELL:].to_pylist() == ["skipped"] * _A_DRY_SPELL:
        yield (
            f"Capture has stopped: the plugin saw no reply in the last {_A_DRY_SPELL} turns.",
            "Upgrade the plugin: this version of OpenCode may not give it the text.",
        )


CAPTURING = Check("capture", "Capture", 80, _run)

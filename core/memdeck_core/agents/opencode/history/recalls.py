"""Past recalls in full: what was kept of them, and the rest rebuilt."""

from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.recalls import Answer, Call, Evidence, Rebuilt
from memdeck_core.agents.opencode.history.cache import CacheFile
from memdeck_core.agents.opencode.history.rebuild import Rebuilder
from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.saved import answer_columns, answer_from
from memdeck_core.recalls.timeline import LONGEST_DELAY, Event, as_events
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.audits import RECALLS
from memdeck_core.text.display import counted

_CACHED = pa.schema(
    RECALLS.schema.field(name)
    for name in ("eventId", "idsJson", "scoresJson", "evidence", "idsSource", "replayed")
)


def rebuild_from_traces(
    deck: Deck,
    scope: str | None = None,
    event_ids: Collection[str] | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
) -> Rebuilt:
    """It goes on without conversations, history or an embedder, and says what that cost."""
    stamps = known_stamps(deck, progress)  # Before the events, so that no stamp lacks its event.
    calls = Calls(deck)
    events = as_events(calls.timeline.select(scope, since, event_ids))
    cache = CacheFile(deck, "recalls", _CACHED)
    answers = _kept(calls, cache, [event.id for event in events])
    unsettled = [e for e in events if not (e.id in answers and answers[e.id].replayed)]
    rebuilder = Rebuilder(deck, calls, stamps)
    fresh = {
        id_: answer
        for id_, answer in rebuilder.answers(unsettled, progress).items()
        if id_ not in answers or not answers[id_].evidence.beats(answer.evidence)
    }
    _remember(cache, [e for e in unsettled if e.at + 2 * LONGEST_DELAY < deck.now()], fresh)
    answers |= fresh
    parts = [(calls.of(event), answers[event.id]) for event in events]
    return Rebuilt(parts, _limitations(parts, calls, rebuilder.replayer.problem))


def forget_recalls(deck: Deck, event_ids: Collection[str]) -> None:
    """Take these recalls out of the cache. Call it when their events are erased."""
    CacheFile(deck, "recalls", _CACHED).drop("eventId", event_ids)


def _kept(calls: Calls, cache: CacheFile, ids: Sequence[str]) -> dict[str, Answer]:
    cached = cache.read()
    rows = [
        *cached.filter(is_in(cached["eventId"], ids)).to_pylist(),
        *calls.saved.rows(ids).values(),
    ]
    kept: dict[str, Answer] = {}
    for row in rows:
        answer, other = answer_from(row), kept.get(row["eventId"])
        if answer and not (other and other.evidence.beats(answer.evidence)):
            kept[row["eventId"]] = answer
    return kept


def _remember(cache: CacheFile, events: list[Event], answers: dict[str, Answer]) -> None:
    """Only what took a replay: the rest follows from the stamps, which have their own cache."""
    found = {e.id: answers[e.id] for e in events if e.count and e.id in answers}
    rows = [{"eventId": id_, **answer_columns(a)} for id_, a in found.items() if a.replayed]
    if rows:
        old = cache.read()
        old = old.filter(pc.invert(is_in(old["eventId"], found)))
        cache.write(pa.concat_tables([old, pa.Table.from_pylist(rows, _CACHED)]))


def _limitations(parts: list[tuple[Call, Answer]], calls: Calls, problem: str | None) -> list[str]:
    found = []
    if wordless := sum(call.query is None for call, _ in parts):
        why = " ".join(calls.conversations.problems) or "OpenCode no longer has those messages."
        found.append(f"The query of {counted(wordless, 'recall')} is unknown. {why}")
    if problem:
        found.append(f"The ranking was not replayed, so only usage stamps count. {problem}")
    if unknown := sum(answer.evidence is Evidence.UNKNOWN for _, answer in parts):
        found.append(
            f"What {counted(unknown, 'recall')} injected is unknown: the history of that time is "
            "gone, and a replay needs both the query and the embedder."
        )
    return found

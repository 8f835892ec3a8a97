"""Past recalls, whichever agent made them.

These functions ask the agent's `RecallHistory`. For an agent that has none, they give the
recalls that memdeck itself made and logged, and say that the agent's are not available.
"""

import heapq
from collections.abc import Collection, Iterator, Sequence

import pyarrow as pa

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.recalls import (
    GONE,
    Call,
    Evidence,
    InjectedIds,
    PastMemory,
    Provenance,
    RebuiltRecalls,
    Recall,
    RecallCandidates,
    RecallHistory,
)
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.calls import CallIndex
from memdeck_core.recalls.saved import read_injected
from memdeck_core.recalls.timeline import as_events, load_timeline
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import resolve_id
from memdeck_core.store.tables.spec import TableSpec

_UNKNOWN = InjectedIds((), Evidence.UNKNOWN, Provenance.NONE)


def past_recalls(
    deck: Deck,
    scope: str | None = None,
    event_ids: Collection[str] | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
) -> RebuiltRecalls:
    """Work out the automatic recalls that pass the filters, and say what could not be."""
    return _history(deck).recalls(scope, event_ids, since, progress)


def rebuild_recalls(
    deck: Deck,
    scope: str | None = None,
    event_ids: Collection[str] | None = None,
    progress: Progress = no_progress,
) -> list[Recall]:
    """Return the automatic recalls of that scope, or with those ids, oldest first."""
    return past_recalls(deck, scope, event_ids, progress=progress).recalls


def recent_turns(
    deck: Deck, scope: str | None = None, since: int | None = None, progress: Progress = no_progress
) -> Iterator[Call]:
    """Yield the recall that opened each turn, newest first. Taking a few reads only those."""
    history = _history(deck)
    history.catch_up(progress)
    return history.recent_turns(scope, since)


def recent_searches(deck: Deck, scope: str | None = None, since: int | None = None) -> list[Call]:
    """Return the agent's manual searches, newest first, without their results."""
    calls = CallIndex(deck)
    events = as_events(calls.timeline.select(scope, since, manual=True))
    return [calls.of(event) for event in reversed(events)]


def recent_calls(
    deck: Deck, scope: str | None = None, since: int | None = None, progress: Progress = no_progress
) -> Iterator[Call]:
    """Yield the turns and the manual searches together, newest first."""
    turns = recent_turns(deck, scope, since, progress)
    searches = recent_searches(deck, scope, since)
    return heapq.merge(turns, searches, key=lambda call: call.timestamp, reverse=True)


def past_searches(
    deck: Deck,
    scope: str | None = None,
    event_ids: Collection[str] | None = None,
    since: int | None = None,
) -> RebuiltRecalls:
    """Return the manual searches that pass the filters. Their `injected_ids` are the results."""
    index = CallIndex(deck)
    events = as_events(index.timeline.select(scope, since, event_ids, manual=True))
    calls = [index.of(event) for event in events]
    results = {}
    for event_id, row in index.saved.rows([event.id for event in events]).items():
        results[event_id] = read_injected(row) or _UNKNOWN
    unsettled = [call for call in calls if not results.get(call.event_id, _UNKNOWN).replayed]
    for event_id, found in _history(deck).search_results(unsettled).items():
        if found.evidence.beats(results.get(event_id, _UNKNOWN).evidence):
            results[event_id] = found
    parts = [(call, results.get(call.event_id, _UNKNOWN)) for call in calls]
    lacks_query = any(call.query is None for call in calls)
    return RebuiltRecalls(parts, list(index.conversations.problems) if lacks_query else [])


def find_recalls(
    deck: Deck, scope: str | None, event_ids: Collection[str], progress: Progress = no_progress
) -> dict[str, Recall]:
    """Return those of these recalls and manual searches that are still known, by event id."""
    found = {each.event_id: each for each in past_searches(deck, scope, event_ids).recalls}
    others = [event_id for event_id in event_ids if event_id not in found]
    if others:
        found |= {each.event_id: each for each in rebuild_recalls(deck, scope, others, progress)}
    return found


def find_calls(deck: Deck, scope: str | None, event_ids: Collection[str]) -> dict[str, Call]:
    """Return the same as `find_recalls`, but quickly, as it leaves out what was injected."""
    index = CallIndex(deck)
    rows = index.timeline.recalls
    events = as_events(rows.filter(is_in(rows["id"], event_ids)))
    calls = {event.id: index.of(event) for event in events}
    if Capability.EVENTS not in deck.agent.capabilities:
        turns = recent_turns(deck, scope)
        calls |= {turn.event_id: turn for turn in turns if turn.event_id in event_ids}
    return calls


def recalls_of_memory(
    deck: Deck, memory_id: str, since: int | None = None, progress: Progress = no_progress
) -> list[Recall]:
    """Return the turns and manual searches that were given a memory, newest first."""
    event_ids = {call.event_id for call in recent_calls(deck, since=since) if call.count}
    recalls = find_recalls(deck, None, event_ids, progress).values()
    given = [recall for recall in recalls if memory_id in recall.injected_ids]
    return sorted(given, key=lambda recall: recall.timestamp, reverse=True)


def why_passed_over(deck: Deck, recall: Recall, ids: Sequence[str]) -> dict[str, str]:
    """Return why a recall left out each of these memories, for those where that is known."""
    if recall.evidence is Evidence.LOGGED:
        reason = "scored below those given" if recall.injected_ids else "too far from the question"
        reasons = dict.fromkeys(ids, reason)
    else:
        reasons = _history(deck).why_passed_over(recall, ids)
    return reasons | dict.fromkeys(recall.withheld_ids, "withheld, as it is an injection")


def find_recall(deck: Deck, reference: str) -> str:
    """Return the id of the recall or manual search that has this id, or this unambiguous prefix."""
    event_ids = set(load_timeline(deck).recalls["id"].to_pylist())
    if Capability.EVENTS not in deck.agent.capabilities:
        event_ids.update(turn.event_id for turn in recent_turns(deck))
    try:
        return resolve_id(reference, pa.chunked_array([sorted(event_ids)], pa.string()), "recall")
    except NotFoundError as error:
        raise NotFoundError(error.cause, "`memdeck recalls` lists them.") from None


def injected_memories(deck: Deck, recall: Recall) -> list[PastMemory]:
    """Return each memory of a recall once, as it was then if that is known."""
    return _history(deck).injected_memories(recall)


def memories_then(deck: Deck, call: Call) -> RecallCandidates:
    """Return the active memories that the recall could have drawn on."""
    return _history(deck).memories_then(call)


def limitations(deck: Deck) -> list[str]:
    """Return what is known to be lacking, before any recall is worked out."""
    return _history(deck).limitations()


def usage_stamps(deck: Deck, progress: Progress) -> pa.Table:
    """Return the known times at which memories were injected, oldest first. There may be none."""
    stamps = _history(deck).usage_stamps(progress)
    if stamps is None:
        return pa.schema({"id": pa.string(), "scope": pa.string(), "at": pa.int64()}).empty_table()
    return stamps


def save_stamps(deck: Deck) -> None:
    """Save the evidence that a commit to the memories could destroy. This needs no embedder."""
    _history(deck).save_before_commit()


def save_recalls(deck: Deck, progress: Progress = no_progress) -> None:
    """Save the rebuilt recalls. Call this before removing old versions, which hold the evidence."""
    _history(deck).save_before_cleanup(progress)


def unsaved_evidence(deck: Deck, progress: Progress = no_progress) -> dict[TableSpec, pa.Table]:
    """Return the rows that `save_recalls` would write. Each replaces the rows with its key."""
    return _history(deck).unsaved_evidence(progress)


def forget_scope(deck: Deck, scope: str, event_ids: Collection[str]) -> None:
    """Remove an erased scope and its recalls from the caches outside the store."""
    _history(deck).forget(scope, event_ids)


def _history(deck: Deck) -> RecallHistory:
    return deck.agent.recall_history or LoggedRecalls(deck)


class LoggedRecalls(RecallHistory):
    """The recalls that memdeck logged, shown with the memories as they are now."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck

    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> RebuiltRecalls:
        calls = CallIndex(self._deck)
        events = as_events(calls.timeline.select(scope, since, event_ids))
        rows = calls.saved.rows([event.id for event in events])
        parts = []
        for event in events:
            injected = read_injected(rows[event.id]) if event.id in rows else None
            if injected:
                parts.append((calls.of(event), injected))
        return RebuiltRecalls(parts, self.limitations())

    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        return CallIndex(self._deck).turns(scope, since)

    def injected_memories(self, recall: Recall) -> list[PastMemory]:
        return [self._as_it_is_now(id_) for id_ in dict.fromkeys(recall.injected_ids)]

    def memories_then(self, call: Call) -> RecallCandidates:
        memories = self._deck.memories()
        rows = memories.within(self._deck.settings.agent.readable_scopes(call.scope))
        return RecallCandidates(rows, memories.vectors_of(rows), Provenance.PRESENT)

    def limitations(self) -> list[str]:
        return [self._deck.agent.not_available("The history of the agent's own recalls")]

    def _as_it_is_now(self, memory_id: str) -> PastMemory:
        memory = self._deck.memories().get(memory_id)
        if memory is None:
            return PastMemory(memory_id, None, None, None, Provenance.NONE, GONE)
        category = memory.row["category"]
        return PastMemory(
            memory_id, memory.text, memory.scope, category, Provenance.PRESENT, memory.status
        )

"""Past recalls, whichever agent made them.

These functions ask the agent's `RecallHistory`. For an agent that has none, they give the
recalls that memdeck itself made and logged, and say that the agent's are not available.
"""

from collections.abc import Collection, Iterator

import pyarrow as pa

from memdeck_core.adapter.recalls import (
    GONE,
    Call,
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
from memdeck_core.store.memories import resolve_id
from memdeck_core.store.tables.spec import TableSpec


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


def recent_turns(deck: Deck, scope: str | None = None, since: int | None = None) -> Iterator[Call]:
    """Yield the recall that opened each turn, newest first. Taking a few reads only those."""
    return _history(deck).recent_turns(scope, since)


def find_recall(deck: Deck, reference: str) -> str:
    """Return the id of the automatic recall that has this id, or this unambiguous prefix."""
    try:
        return resolve_id(reference, load_timeline(deck).select()["id"], "automatic recall")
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

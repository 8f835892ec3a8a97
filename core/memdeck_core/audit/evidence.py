"""What is shown to whoever labels a step: the texts behind its ids, and where each came from.

An audit stores only ids. Whatever has since gone, such as an event or a conversation, is shown
as unknown.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

import pyarrow.compute as pc

from memdeck_core.adapter.recalls import (
    GONE,
    Call,
    Evidence,
    InjectedIds,
    PastMemory,
    Provenance,
    Recall,
)
from memdeck_core.audit.closest import TextMatcher
from memdeck_core.audit.model import EPISODE, FACT, Audit, AuditScreen, AuditStep, Item, ItemKind
from memdeck_core.audit.sampling import JUDGED_PER_RETRIEVAL
from memdeck_core.audit.skips import Skip, skips_by_id
from memdeck_core.clock import HOUR
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import EpisodeMessage, messages_of
from memdeck_core.episodes.tables import rows_where, rows_with_ids
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import find_calls, injected_memories
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE, RETRIEVALS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.secrets import mask

_LONGEST_WAIT_FOR_REPLY = HOUR


@dataclass(frozen=True)
class Passage:
    """A message or a reply, with a phrase that says where it was found."""

    text: str | None = None
    """The text, or None if it is unknown."""
    source: str = Provenance.NONE.value

    @property
    def or_why_not(self) -> str:
        """The text, or a sentence that says why there is none."""
        if self.text is not None:
            return self.text or "It had no text."
        if self.source == Provenance.HIDDEN:
            return "Hidden, as it may hold erased text."
        return "Unknown: no record of it is left."


@dataclass(frozen=True)
class ShownMemory:
    """A memory with the text that it had at the time, and remarks such as "edited since"."""

    id: str
    text: str | None
    remarks: tuple[str, ...] = ()
    present: bool = True
    """Whether it is among the store's memories, so that it can be corrected or disabled."""


@dataclass(frozen=True)
class StepEvidence:
    """Everything that is shown for one step. It holds no score, which would sway the label."""

    message: Passage = Passage()
    reply: Passage = Passage()
    memories: Mapping[str, ShownMemory] = field(default_factory=dict)
    """The memories of a turn or a retrieval, by item id."""
    basis: str = ""
    """How those memories, or the nearest one, were found. It is empty if they are certain."""
    skip: Skip | None = None
    nearest: ShownMemory | None = None
    """The stored memory closest to a skipped reply."""

    def masked(self) -> "StepEvidence":
        """Return a copy with secrets hidden. `skip` keeps its text, so that it can be stored."""
        return replace(
            self,
            message=_masked(self.message),
            reply=_masked(self.reply),
            memories={item_id: _masked(memory) for item_id, memory in self.memories.items()},
            nearest=_masked(self.nearest) if self.nearest else None,
        )


_HasText = TypeVar("_HasText", Passage, ShownMemory)


def _masked(part: _HasText) -> _HasText:
    return replace(part, text=mask(part.text)) if part.text else part


def step_evidence(
    deck: Deck, audit: Audit, steps: Sequence[AuditStep], progress: Progress = no_progress
) -> dict[AuditStep, StepEvidence]:
    """Return what to show for each of these steps of an audit."""
    turns = [step for step in steps if step.kind not in (ItemKind.SKIP, ItemKind.RETRIEVAL)]
    evidence = _turn_evidence(deck, audit, turns, progress)

    skip_steps = [step for step in steps if step.kind is ItemKind.SKIP]
    skips = skips_by_id(deck, [step.event_id for step in skip_steps])
    by_event = skip_evidence(deck, skips.values())
    for step in skip_steps:
        evidence[step] = by_event.get(step.event_id, StepEvidence())

    for step in steps:
        if step.kind is ItemKind.RETRIEVAL:
            evidence[step] = _retrieval_evidence(deck, step)
    return evidence


def screen_evidence(
    deck: Deck, audit: Audit, progress: Progress = no_progress
) -> dict[AuditScreen, StepEvidence]:
    """Return what to show on each of an audit's screens, with the memories of all its steps."""
    by_step = step_evidence(deck, audit, audit.steps, progress)
    evidence = {}
    for screen in audit.screens:
        memories: dict[str, ShownMemory] = {}
        for step in screen.steps:
            memories |= by_step[step].memories
        evidence[screen] = replace(by_step[screen.first], memories=memories)
    return evidence


# Turns and manual searches


def _turn_evidence(
    deck: Deck, audit: Audit, steps: Sequence[AuditStep], progress: Progress
) -> dict[AuditStep, StepEvidence]:
    steps_by_event = defaultdict(list)
    for step in steps:
        steps_by_event[step.event_id].append(step)
    calls = find_calls(deck, audit.scope, steps_by_event.keys())

    evidence = {}
    for done, (event_id, turn_steps) in enumerate(steps_by_event.items()):
        progress("Reading the turns", done, len(steps_by_event))
        call = calls.get(event_id) or _expired_call(turn_steps[0])
        memories = shown_memories(deck, call, [item for step in turn_steps for item in step.items])
        for step in turn_steps:
            evidence[step] = StepEvidence(
                message=Passage(call.query, call.query_source.value),
                reply=Passage(call.reply, call.reply_source.value),
                memories={item.id: memories[item.memory_id or ""] for item in step.items},
                basis=_turn_basis(step),
            )
    return evidence


def _expired_call(step: AuditStep) -> Call:
    """Stand in for a recall whose event has expired. The audit still knows when it was."""
    timestamp = step.items[0].timestamp
    return Call(
        event_id=step.event_id,
        scope=step.items[0].scope,
        session_id="",
        timestamp=timestamp,
        count=len(step.items),
        searched_at=timestamp,
    )


def shown_memories(deck: Deck, call: Call, items: Sequence[Item]) -> dict[str, ShownMemory]:
    """Return the injected and the passed-over memories as they were at the time, by id."""
    ids = tuple(item.memory_id or "" for item in items)
    recall = Recall.of(call, InjectedIds(ids, Evidence.UNKNOWN, Provenance.NONE))
    return {
        memory.id: _with_remarks(deck, call, memory) for memory in injected_memories(deck, recall)
    }


def _with_remarks(deck: Deck, call: Call, memory: PastMemory) -> ShownMemory:
    remarks = [GLOBAL] if memory.scope == GLOBAL else []
    if memory.id in call.repeated_ids:
        remarks.append("given earlier")
    today = deck.memories().get(memory.id)
    if today and today.text != memory.text:
        remarks.append("edited since")
    if memory.status_now != ACTIVE:
        remarks.append(f"{memory.status_now} since")
    return ShownMemory(memory.id, memory.text, tuple(remarks), present=memory.status_now != GONE)


def _turn_basis(step: AuditStep) -> str:
    item = step.items[0]
    if step.kind is ItemKind.PASSED_OVER:
        return f"the closest by {item.evidence}"
    return Evidence.ESTIMATE.caution if item.evidence == Evidence.ESTIMATE else ""


# Skips


def skip_evidence(deck: Deck, skips: Iterable[Skip]) -> dict[str, StepEvidence]:
    """Return what to show for each skip, by the id of its event.

    The nearest memory is one of today's, because the question is what the store lacks now.
    """
    skips = list(skips)
    memories = deck.memories()
    matcher = TextMatcher(deck, [skip.text for skip in skips])
    evidence = {}
    for scope in {skip.scope for skip in skips}:
        rows = memories.within(deck.settings.agent.readable_scopes(scope))
        vectors = memories.vectors_of(rows)
        for index, skip in enumerate(skips):
            if skip.scope != scope:
                continue
            ids = [skip.stored_as] if skip.stored_as else matcher.closest(index, rows, vectors, 1)
            message_source = Provenance.CONVERSATION if skip.message else Provenance.NONE
            evidence[skip.event_id] = StepEvidence(
                message=Passage(skip.message, message_source.value),
                reply=Passage(skip.text, Provenance.CAPTURE.value),
                basis=f"closest by {matcher.basis}",
                skip=skip,
                nearest=_nearest_memory(deck, skip, ids[0]) if ids else None,
            )
    return evidence


def _nearest_memory(deck: Deck, skip: Skip, memory_id: str) -> ShownMemory | None:
    memory = deck.memories().get(memory_id)
    if memory is None:
        return None
    remarks = [GLOBAL] if memory.scope == GLOBAL else []
    if memory.id == skip.stored_as:
        remarks.append("stored from this reply")
    elif memory.timestamp > skip.timestamp:
        remarks.append("stored later")
    return ShownMemory(memory.id, memory.text, tuple(remarks))


# Retrievals of episodes and facts


def _retrieval_evidence(deck: Deck, step: AuditStep) -> StepEvidence:
    results = _episodes_and_facts(deck, {item.memory_id or "" for item in step.items})
    memories = {}
    for item in step.items:
        result_id = item.memory_id or ""
        memories[item.id] = results.get(result_id) or ShownMemory(result_id, None, present=False)
    evidence = StepEvidence(
        memories=memories, basis=f"the first {JUDGED_PER_RETRIEVAL} episodes and facts"
    )

    rows = rows_where(deck, RETRIEVALS, id=step.event_id).to_pylist()
    if not rows:
        return evidence
    if rows[0]["query"] is not None:
        evidence = replace(evidence, message=Passage(rows[0]["query"], "the retrieval's query"))
    reply = _next_reply(deck, rows[0]["conversation"], rows[0]["timestamp"])
    if reply is not None:
        evidence = replace(evidence, reply=Passage(reply, "the conversation's next reply"))
    return evidence


def _episodes_and_facts(deck: Deck, ids: set[str]) -> dict[str, ShownMemory]:
    """Return each as it is now, or as it was when it was deleted. Erased ones are missing."""
    results = {}
    for stratum, spec in ((EPISODE, EPISODES), (FACT, FACTS)):
        for row in rows_with_ids(deck, row_versions_of(spec), ids).to_pylist():
            results[row["id"]] = _shown_result(row, stratum, ["deleted since"])
        for row in rows_with_ids(deck, spec, ids).to_pylist():
            remarks = [] if row.get("invalidAt") is None else ["no longer holds"]
            results[row["id"]] = _shown_result(row, stratum, remarks)
    return results


def _shown_result(row: Row, stratum: str, remarks: list[str]) -> ShownMemory:
    text = f"{row['title']}: {row['text']}" if stratum == EPISODE else str(row["text"])
    return ShownMemory(row["id"], text, (stratum, *remarks), present=False)


def _next_reply(deck: Deck, conversation: str, asked_at: int) -> str | None:
    """Return the first thing that the assistant said after a query, unless that took too long."""
    deadline = asked_at + _LONGEST_WAIT_FOR_REPLY
    replies = [
        message
        for message in _messages_since(deck, conversation, asked_at)
        if message.role == "assistant" and asked_at <= message.timestamp <= deadline
    ]
    if not replies:
        return None
    return min(replies, key=lambda message: message.timestamp).content


def _messages_since(deck: Deck, conversation: str, since: int) -> Iterator[EpisodeMessage]:
    """Yield the messages of the episodes that ended since then, and those still in the queue."""
    episodes = rows_where(deck, EPISODES, conversation=conversation)
    for episode in episodes.filter(pc.greater_equal(episodes["endAt"], since)).to_pylist():
        yield from messages_of(episode)
    queued = rows_where(deck, QUEUE, conversation=conversation)
    for row in queued.filter(pc.greater_equal(queued["timestamp"], since)).to_pylist():
        yield EpisodeMessage(row["role"], row["text"], row["timestamp"])

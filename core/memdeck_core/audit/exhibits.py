"""What is put before whoever labels a step: the texts behind its ids, and where each came from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from memdeck_core.adapter.recalls import GONE, Answer, Call, Evidence, PastMemory, Recall, Source
from memdeck_core.audit.closest import Probes
from memdeck_core.audit.model import Audit, Kind, Step
from memdeck_core.audit.retrievals import TOP, asked_and_answered, retrieved
from memdeck_core.audit.skips import Skip, skips_by_id
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.calls import Calls
from memdeck_core.recalls.recalls import injected_memories
from memdeck_core.recalls.timeline import as_events
from memdeck_core.store.memories import ACTIVE
from memdeck_core.text.secrets import mask


@dataclass(frozen=True)
class Passage:
    text: str | None = None
    """None if it is unknown."""
    source: str = Source.NONE.value


@dataclass(frozen=True)
class ShownMemory:
    id: str
    text: str | None
    """As it was at the time."""
    remarks: tuple[str, ...] = ()
    present: bool = True
    """Whether it is among the store's memories, so that it can be corrected or disabled."""


@dataclass(frozen=True)
class Exhibit:
    """It carries no score: one would sway the label."""

    message: Passage = Passage()
    reply: Passage = Passage()
    memories: Mapping[str, ShownMemory] = field(default_factory=dict)
    """By item, for a turn or a retrieval."""
    basis: str = ""
    """How those memories, or the nearest one, were found."""
    skip: Skip | None = None
    nearest: ShownMemory | None = None
    """The stored memory closest to a skipped reply."""

    def masked(self) -> "Exhibit":
        """With secrets hidden in all that is shown. `skip` keeps its text, to be stored."""
        return replace(
            self,
            message=_masked(self.message),
            reply=_masked(self.reply),
            memories={item: _masked(memory) for item, memory in self.memories.items()},
            nearest=self.nearest and _masked(self.nearest),
        )


_Text = TypeVar("_Text", Passage, ShownMemory)


def _masked(part: _Text) -> _Text:
    return replace(part, text=part.text and mask(part.text))


def exhibits(
    deck: Deck, audit: Audit, steps: Sequence[Step], progress: Progress = no_progress
) -> dict[Step, Exhibit]:
    """An event or a conversation that has gone leaves its parts unknown."""
    turns: dict[str, list[Step]] = defaultdict(list)
    for step in steps:
        if step.kind in (Kind.RECALL, Kind.PASSED_OVER):
            turns[step.event_id].append(step)
    view = Calls(deck)
    events = as_events(view.timeline.select(None, None, turns.keys()))
    calls = {event.id: view.of(event) for event in events}
    shown: dict[Step, Exhibit] = {}
    for done, (event_id, parts) in enumerate(turns.items()):
        progress("Reading the turns", done, len(turns))
        call = calls.get(event_id) or _lost_call(audit, parts[0])
        ids = tuple(item.memory_id or "" for step in parts for item in step.items)
        past = injected_memories(deck, Recall.of(call, Answer(ids, Evidence.UNKNOWN, Source.NONE)))
        memories = {memory.id: _shown(deck, memory) for memory in past}
        shown |= {step: _turn(step, call, memories) for step in parts}
    skipped = [step for step in steps if step.kind is Kind.SKIP]
    of_skips = skip_exhibits(deck, skips_by_id(deck, [step.event_id for step in skipped]).values())
    shown |= {step: of_skips.get(step.event_id, Exhibit()) for step in skipped}
    return shown | {step: _retrieval(deck, step) for step in steps if step.kind is Kind.RETRIEVAL}


def skip_exhibits(deck: Deck, skips: Iterable[Skip]) -> dict[str, Exhibit]:
    """By event. The nearest memory is one of today's, as the question is what is lacking now."""
    listed, memories = list(skips), deck.memories()
    probes = Probes(deck, [skip.text for skip in listed])
    shown = {}
    for scope in {skip.scope for skip in listed}:
        rows = memories.within(deck.settings.agent.reach(scope))
        vectors = memories.vectors_of(rows)
        for place, skip in ((place, s) for place, s in enumerate(listed) if s.scope == scope):
            closest = (
                [skip.stored_as] if skip.stored_as else probes.closest(place, rows, vectors, 1)
            )
            source = Source.CONVERSATION if skip.message else Source.NONE
            shown[skip.event_id] = Exhibit(
                message=Passage(skip.message, source.value),
                reply=Passage(skip.text, Source.CAPTURE.value),
                basis=f"closest by {probes.basis}",
                skip=skip,
                nearest=_nearest(deck, skip, closest[0]) if closest else None,
            )
    return shown


def _nearest(deck: Deck, skip: Skip, memory_id: str) -> ShownMemory | None:
    if (memory := deck.memories().get(memory_id)) is None:
        return None
    remarks = [GLOBAL] if memory.scope == GLOBAL else []
    if memory.id == skip.stored_as:
        remarks.append("stored from this reply")
    elif memory.timestamp > skip.timestamp:
        remarks.append("stored later")
    return ShownMemory(memory.id, memory.text, tuple(remarks))


def _turn(step: Step, call: Call, memories: Mapping[str, ShownMemory]) -> Exhibit:
    first = step.items[0]
    if step.kind is Kind.RECALL:
        source = Source.__members__.get(first.source, Source.NONE)
        basis = f"{first.evidence}: {source.value}"
    else:
        basis = f"closest by {first.evidence}, of those stored then"
    return Exhibit(
        message=Passage(call.query, call.query_source.value),
        reply=Passage(call.reply, call.reply_source.value),
        memories={item.id: memories[item.memory_id or ""] for item in step.items},
        basis=basis,
    )


def _retrieval(deck: Deck, step: Step) -> Exhibit:
    (query, reply), found = asked_and_answered(deck, step.event_id), retrieved(deck, step.items)

    def shown(id_: str) -> ShownMemory:
        text, remarks = (found[id_].text, found[id_].remarks) if id_ in found else (None, ())
        return ShownMemory(id_, text, remarks, present=False)

    return Exhibit(
        message=Passage() if query is None else Passage(query, "the retrieval's query"),
        reply=Passage() if reply is None else Passage(reply, "the conversation's next reply"),
        memories={item.id: shown(item.memory_id or "") for item in step.items},
        basis=f"the first {TOP} episodes and facts",
    )


def _shown(deck: Deck, memory: PastMemory) -> ShownMemory:
    remarks = [GLOBAL] if memory.scope == GLOBAL else []
    today = deck.memories().get(memory.id)
    if today and today.text != memory.text:
        remarks.append("edited since")
    if memory.status_now != ACTIVE:
        remarks.append(f"{memory.status_now} since")
    return ShownMemory(memory.id, memory.text, tuple(remarks), memory.status_now != GONE)


def _lost_call(audit: Audit, step: Step) -> Call:
    """Its event has expired. The audit still knows when it was, and what it injected."""
    moment = step.items[0].timestamp
    return Call(
        event_id=step.event_id,
        scope=audit.scope,
        session_id="",
        timestamp=moment,
        count=len(step.items),
        searched_at=moment,
    )

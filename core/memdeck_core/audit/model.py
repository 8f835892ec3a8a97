"""The parts of an audit: a sample of items, grouped into steps, and the labels given to them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from memdeck_core.errors import NotFoundError
from memdeck_core.text.display import one_line

DEFAULT_SIZE = 15
SHORT_SAMPLE = 10
"""A sample with fewer turns than this, or fewer skips, is too short to go by."""

# The strata of a retrieval's items.
EPISODE = "episode"
FACT = "fact"

# How the closest memories to a text were found: with the embedder, or without one.
BY_MEANING = "meaning"
BY_WORDS = "words"


class ItemKind(StrEnum):
    """What an item of an audit asks about."""

    RECALL = "recall"
    """A memory that was injected in a turn."""
    PASSED_OVER = "passed-over"
    """A memory close to the turn's message, which existed then and was not injected."""
    SKIP = "skip"
    """A reply that capture did not store."""
    RETRIEVAL = "retrieval"
    """One of the first episodes or facts that a query got. Its `stratum` says which it is."""


class Label(StrEnum):
    """An answer about one item. `LABELS` says which labels suit each kind of item."""

    RELEVANT = "relevant"
    NOISE = "noise"
    MISLEADING = "misleading"
    SHOULD_RECALL = "should-have-been-recalled"
    RIGHTLY_PASSED = "rightly-passed-over"
    MISSED = "missed"
    RIGHTLY_SKIPPED = "rightly-skipped"
    UNSURE = "unsure"


LABELS: Mapping[ItemKind, tuple[Label, ...]] = {
    ItemKind.RECALL: (Label.RELEVANT, Label.NOISE, Label.MISLEADING, Label.UNSURE),
    ItemKind.PASSED_OVER: (Label.SHOULD_RECALL, Label.RIGHTLY_PASSED, Label.UNSURE),
    ItemKind.SKIP: (Label.MISSED, Label.RIGHTLY_SKIPPED, Label.UNSURE),
    ItemKind.RETRIEVAL: (Label.RELEVANT, Label.NOISE, Label.MISLEADING, Label.UNSURE),
}

DEFAULT_LABELS: Mapping[ItemKind, Label] = {
    ItemKind.RECALL: Label.NOISE,
    ItemKind.PASSED_OVER: Label.RIGHTLY_PASSED,
    ItemKind.SKIP: Label.RIGHTLY_SKIPPED,
    ItemKind.RETRIEVAL: Label.NOISE,
}
"""The items of a step get these labels when the operator moves on without marking them."""

STEP_NOUNS: Mapping[ItemKind, str] = {
    ItemKind.RECALL: "turn",
    ItemKind.SKIP: "skip",
    ItemKind.RETRIEVAL: "retrieval",
}
"""An audit draws up to three samples. This is what one step of each is called."""


class Labeller(StrEnum):
    """Who gave a label."""

    OPERATOR = "operator"
    MODEL = "model"


@dataclass(frozen=True)
class Item:
    """One memory, reply, episode or fact that is to be labelled."""

    id: str
    """Unique in its audit: t3.2 and p3.1 belong to turn 3, s4 is skip 4, r2.1 is in retrieval 2."""
    kind: ItemKind
    event_id: str
    memory_id: str | None
    timestamp: int
    """The time of the event."""
    evidence: str = ""
    """How sure a recall's memories are, or how the passed-over ones were chosen."""
    source: str = ""
    """The name of the `Provenance` that told which memories were injected."""
    stratum: str = ""
    stratum_size: int = 1
    """How many recent skips, drawn or not, share this one's stratum."""

    def to_json(self) -> dict[str, Any]:
        """Return the item's id, and the ids of what it refers to."""
        return {
            "item": self.id,
            "kind": self.kind.value,
            "event_id": self.event_id,
            "memory_id": self.memory_id,
        }


@dataclass(frozen=True)
class Mark:
    """A label, with who gave it and its position among all the labels in the store."""

    label: Label
    actor: str
    """A person's login name, or a model's name."""
    sequence: int


@dataclass(frozen=True)
class AuditStep:
    """The items of one kind for one event, which are labelled together on one screen."""

    kind: ItemKind
    event_id: str
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Population:
    """The numbers of recent turns and skips from which a sample was drawn."""

    turns: int = 0
    unknown_turns: int = 0
    """Turns that were drawn and set aside, because what they injected could not be rebuilt."""
    skips: int = 0


@dataclass(frozen=True)
class Audit:
    """A sample from one scope, with the labels that it has so far."""

    id: str
    scope: str
    actor: str
    started: int
    finished: int | None
    seed: int
    size: int
    population: Population
    items: tuple[Item, ...]
    """The sample, without the items whose memory or event has since been erased."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """The operator's labels, by item id."""
    proposals: Mapping[str, Mark] = field(default_factory=dict)
    """A model's labels, by item id. They never count as the operator's."""

    @cached_property
    def steps(self) -> tuple[AuditStep, ...]:
        """The items grouped into steps, in the order in which they are labelled."""
        groups = defaultdict(list)
        for item in self.items:
            groups[item.kind, item.event_id].append(item)
        return tuple(
            AuditStep(kind, event_id, tuple(items)) for (kind, event_id), items in groups.items()
        )

    @property
    def samples(self) -> list[ItemKind]:
        """The kinds in `STEP_NOUNS` that apply. A scope may have only recalls, or only episodes."""
        if not self.steps_of(ItemKind.RETRIEVAL):
            return [ItemKind.RECALL, ItemKind.SKIP]
        if self.steps_of(ItemKind.RECALL) or self.steps_of(ItemKind.SKIP):
            return [ItemKind.RECALL, ItemKind.SKIP, ItemKind.RETRIEVAL]
        return [ItemKind.RETRIEVAL]

    def steps_of(self, kind: ItemKind) -> list[AuditStep]:
        """Return the steps of one kind."""
        return [step for step in self.steps if step.kind is kind]

    def label(self, item: Item) -> Label | None:
        """Return the operator's label for an item, if it has one."""
        mark = self.marks.get(item.id)
        return mark.label if mark else None

    def is_done(self, step: AuditStep) -> bool:
        """Return whether the operator has labelled every item of a step."""
        return all(item.id in self.marks for item in step.items)

    def progress(self, kind: ItemKind) -> tuple[int, int]:
        """Return how many steps of this kind are fully labelled, and how many there are."""
        steps = self.steps_of(kind)
        done = [step for step in steps if self.is_done(step)]
        return len(done), len(steps)

    def next_step(self) -> AuditStep | None:
        """Return the first step that is not fully labelled, which is where to resume."""
        return next((step for step in self.steps if not self.is_done(step)), None)

    def item(self, reference: str) -> Item:
        """Return the item with this id, or raise `NotFoundError`."""
        for item in self.items:
            if item.id == reference.strip().lower():
                return item
        raise NotFoundError(
            f"The audit {self.id} has no item '{one_line(reference, 40)}'.",
            f"`memdeck audit show {self.id}` lists its items.",
        )

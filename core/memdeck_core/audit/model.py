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
COMPARISON_SIZE = 12
"""An audit of a fix has this many turns from each side of it."""
PICKED = "picked"
"""The labels that the operator gives outside any sample are kept as an audit with this id."""

NOTHING_GIVEN = "nothing given"
"""This is the stratum of the passed-over memories of a turn that was given none."""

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
    SEARCH = "search"
    """A memory that one of the agent's manual searches found."""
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
    ItemKind.SEARCH: (Label.RELEVANT, Label.NOISE, Label.MISLEADING, Label.UNSURE),
    ItemKind.SKIP: (Label.MISSED, Label.RIGHTLY_SKIPPED, Label.UNSURE),
    ItemKind.RETRIEVAL: (Label.RELEVANT, Label.NOISE, Label.MISLEADING, Label.UNSURE),
}

DEFAULT_LABELS: Mapping[ItemKind, Label] = {
    ItemKind.RECALL: Label.NOISE,
    ItemKind.PASSED_OVER: Label.RIGHTLY_PASSED,
    ItemKind.SEARCH: Label.NOISE,
    ItemKind.SKIP: Label.RIGHTLY_SKIPPED,
    ItemKind.RETRIEVAL: Label.NOISE,
}
"""The items of a step get these labels when the operator moves on without marking them."""

WANTED_LABELS: Mapping[ItemKind, Label] = {
    ItemKind.RECALL: Label.RELEVANT,
    ItemKind.PASSED_OVER: Label.SHOULD_RECALL,
    ItemKind.SEARCH: Label.RELEVANT,
    ItemKind.SKIP: Label.MISSED,
    ItemKind.RETRIEVAL: Label.RELEVANT,
}
"""These labels say that the agent had a use for the item."""

STEP_NOUNS: Mapping[ItemKind, str] = {
    ItemKind.RECALL: "turn",
    ItemKind.SEARCH: "search",
    ItemKind.SKIP: "skip",
    ItemKind.RETRIEVAL: "retrieval",
}
"""An audit draws up to four samples. This is what one step of each is called."""
STEP_PLURALS: Mapping[ItemKind, str] = {
    ItemKind.RECALL: "turns",
    ItemKind.SEARCH: "searches",
    ItemKind.SKIP: "skips",
    ItemKind.RETRIEVAL: "retrievals",
}


class Labeller(StrEnum):
    """Who gave a label."""

    OPERATOR = "operator"
    MODEL = "model"


@dataclass(frozen=True)
class Item:
    """One memory, reply, episode or fact that is to be labelled."""

    id: str
    """Unique in its audit: t3.2 and p3.1 are of turn 3, s4 is skip 4, m2.1 is of search 2."""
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
    scope: str = ""
    """The scope of the event."""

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
    """The items of one kind for one event, such as the memories that a turn was given."""

    kind: ItemKind
    event_id: str
    items: tuple[Item, ...]

    @property
    def sample(self) -> ItemKind:
        """The sample in which the step counts. A turn that was given nothing is still a turn."""
        return ItemKind.RECALL if self.items[0].stratum == NOTHING_GIVEN else self.kind


@dataclass(frozen=True)
class AuditScreen:
    """All the steps of one event, which are labelled together."""

    steps: tuple[AuditStep, ...]

    @property
    def first(self) -> AuditStep:
        """The step that says what kind of event this is."""
        return self.steps[0]

    @property
    def items(self) -> tuple[Item, ...]:
        """The items of all the steps, in order."""
        return tuple(item for step in self.steps for item in step.items)


@dataclass(frozen=True)
class Population:
    """The numbers of recent turns and skips from which a sample was drawn."""

    turns: int = 0
    unknown_turns: int = 0
    """Turns that were drawn and set aside, because what they injected could not be rebuilt."""
    skips: int = 0


@dataclass(frozen=True)
class Audit:
    """A sample, with the labels that it has so far."""

    id: str
    scope: str | None
    """None stands for all projects."""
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
    fixed_at: int | None = None
    """For an audit of a fix, which has turns from before and after it, the time of the fix."""

    @cached_property
    def steps(self) -> tuple[AuditStep, ...]:
        """The items grouped into steps, in the order in which they are labelled."""
        groups = defaultdict(list)
        for item in self.items:
            groups[item.kind, item.event_id].append(item)
        return tuple(
            AuditStep(kind, event_id, tuple(items)) for (kind, event_id), items in groups.items()
        )

    @cached_property
    def screens(self) -> tuple[AuditScreen, ...]:
        """The steps grouped by event, so that what a turn passed over is beside what it got."""
        groups = defaultdict(list)
        for step in self.steps:
            groups[step.event_id].append(step)
        return tuple(AuditScreen(tuple(steps)) for steps in groups.values())

    @property
    def samples(self) -> list[ItemKind]:
        """The samples that must be large enough to go by. Manual searches are too rare for that."""
        if self.fixed_at is not None:
            return [ItemKind.RECALL]
        if not self.steps_of(ItemKind.RETRIEVAL):
            return [ItemKind.RECALL, ItemKind.SKIP]
        if self.steps_of(ItemKind.RECALL) or self.steps_of(ItemKind.SKIP):
            return [ItemKind.RECALL, ItemKind.SKIP, ItemKind.RETRIEVAL]
        return [ItemKind.RETRIEVAL]

    def steps_of(self, kind: ItemKind) -> list[AuditStep]:
        """Return the steps of one kind, or of one sample."""
        return [step for step in self.steps if kind in (step.kind, step.sample)]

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

    def next_screen(self) -> AuditScreen | None:
        """Return the first screen that is not fully labelled, which is where to resume."""
        for screen in self.screens:
            if not all(self.is_done(step) for step in screen.steps):
                return screen
        return None

    def item(self, reference: str) -> Item:
        """Return the item with this id, or raise `NotFoundError`."""
        for item in self.items:
            if item.id == reference.strip().lower():
                return item
        raise NotFoundError(
            f"The audit {self.id} has no item '{one_line(reference, 40)}'.",
            f"`memdeck audit show {self.id}` lists its items.",
        )

"""What an audit is made of."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import Any

from memdeck_core.errors import NotFoundError
from memdeck_core.text.display import one_line

DEFAULT_SIZE = 15
SHORT_SAMPLE = 10
"""Fewer turns, or fewer skips, than the plugin's operations guide asks for."""
EPISODE, FACT = "episode", "fact"
"""The strata of a retrieval's items."""
BY_MEANING, BY_WORDS = "meaning", "words"
"""How the closest memories to a text were found: with the embedder, or without one."""


class Kind(StrEnum):
    RECALL = "recall"
    """A memory that was injected in a turn."""
    PASSED_OVER = "passed-over"
    """A memory close to the turn's message, which existed then and was not injected."""
    SKIP = "skip"
    """A reply that capture did not store."""
    RETRIEVAL = "retrieval"
    """One of the first episodes or facts that a query got. Its `stratum` says which it is."""


class Label(StrEnum):
    RELEVANT = "relevant"
    NOISE = "noise"
    MISLEADING = "misleading"
    SHOULD_RECALL = "should-have-been-recalled"
    RIGHTLY_PASSED = "rightly-passed-over"
    MISSED = "missed"
    RIGHTLY_SKIPPED = "rightly-skipped"
    UNSURE = "unsure"


LABELS: Mapping[Kind, tuple[Label, ...]] = {
    Kind.RECALL: (Label.RELEVANT, Label.NOISE, Label.MISLEADING, Label.UNSURE),
    Kind.PASSED_OVER: (Label.SHOULD_RECALL, Label.RIGHTLY_PASSED, Label.UNSURE),
    Kind.SKIP: (Label.MISSED, Label.RIGHTLY_SKIPPED, Label.UNSURE),
    Kind.RETRIEVAL: (Label.RELEVANT, Label.NOISE, Label.MISLEADING, Label.UNSURE),
}
USUAL: Mapping[Kind, Label] = {
    Kind.RECALL: Label.NOISE,
    Kind.PASSED_OVER: Label.RIGHTLY_PASSED,
    Kind.SKIP: Label.RIGHTLY_SKIPPED,
    Kind.RETRIEVAL: Label.NOISE,
}
"""What the items of a step become when the operator moves on without marking them."""
NOUNS: Mapping[Kind, str] = {Kind.RECALL: "turn", Kind.SKIP: "skip", Kind.RETRIEVAL: "retrieval"}
"""The three samples, each by what one of its steps is called."""


class Labeller(StrEnum):
    OPERATOR = "operator"
    MODEL = "model"


@dataclass(frozen=True)
class Item:
    id: str
    """Unique in its audit: t3.2 and p3.1 belong to turn 3, s4 is skip 4, r2.1 is in retrieval 2."""
    kind: Kind
    event_id: str
    memory_id: str | None
    timestamp: int
    """Of the event."""
    evidence: str = ""
    """How sure a recall's memories are, or how the passed-over ones were chosen."""
    source: str = ""
    """The name of the `Source` that told which memories were injected."""
    stratum: str = ""
    stratum_size: int = 1
    """How many recent skips, drawn or not, share this one's stratum."""

    def to_json(self) -> dict[str, Any]:
        return {
            "item": self.id,
            "kind": self.kind.value,
            "event_id": self.event_id,
            "memory_id": self.memory_id,
        }


@dataclass(frozen=True)
class Mark:
    """A label as it was given."""

    label: Label
    actor: str
    """A person's login name, or a model's name."""
    sequence: int


@dataclass(frozen=True)
class Step:
    """What one screen asks about: the items of one kind for one event."""

    kind: Kind
    event_id: str
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Frame:
    """What a sample was drawn from."""

    turns: int = 0
    unknown_turns: int = 0
    """Turns that were drawn and set aside, because what they injected could not be rebuilt."""
    skips: int = 0


@dataclass(frozen=True)
class Audit:
    id: str
    scope: str
    actor: str
    started: int
    finished: int | None
    seed: int
    size: int
    frame: Frame
    items: tuple[Item, ...]
    """Less those whose memory or event has since been erased."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """The operator's, by item."""
    proposals: Mapping[str, Mark] = field(default_factory=dict)
    """A model's, by item. They never count as the operator's."""

    @cached_property
    def steps(self) -> tuple[Step, ...]:
        grouped: dict[tuple[Kind, str], list[Item]] = {}
        for item in self.items:
            grouped.setdefault((item.kind, item.event_id), []).append(item)
        return tuple(Step(*key, tuple(items)) for key, items in grouped.items())

    def steps_of(self, kind: Kind) -> list[Step]:
        return [step for step in self.steps if step.kind is kind]

    @property
    def samples(self) -> list[Kind]:
        """Those of `NOUNS` that apply: a scope may have only the plugin, or only conversations."""
        plugins = [Kind.RECALL, Kind.SKIP]
        if not self.steps_of(Kind.RETRIEVAL):
            return plugins
        return [*(plugins if any(map(self.steps_of, plugins)) else ()), Kind.RETRIEVAL]

    def label(self, item: Item) -> Label | None:
        mark = self.marks.get(item.id)
        return mark.label if mark else None

    def is_done(self, step: Step) -> bool:
        return all(item.id in self.marks for item in step.items)

    def progress(self, kind: Kind) -> tuple[int, int]:
        """How many steps of this kind are fully labelled, and how many there are."""
        steps = self.steps_of(kind)
        return sum(map(self.is_done, steps)), len(steps)

    def next_step(self) -> Step | None:
        """Where to resume."""
        return next((step for step in self.steps if not self.is_done(step)), None)

    def item(self, reference: str) -> Item:
        for item in self.items:
            if item.id == reference.strip().lower():
                return item
        raise NotFoundError(
            f"The audit {self.id} has no item '{one_line(reference, 40)}'.",
            f"`memdeck audit show {self.id}` lists its items.",
        )

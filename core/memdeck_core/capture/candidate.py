"""What is offered to the write gate, and what the gate decides.

Listing the tools imports this module, so it imports nothing heavy. The quarantine stores the
fields of `Candidate`, `FactSource` and `GateFault` as JSON, under these names.
"""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

KIND_OF_CATEGORY = {
    "fact": "fact",
    "decision": "fact",
    "other": "fact",
    "preference": "preference",
    "entity": "entity",
    "episode": "episode",
    "procedure": "procedure",
}
"""Agents file a memory under a category. A search by kind finds it under this kind."""

_KINDS_THAT_ARE_CATEGORIES = ("fact", "preference", "entity")


class Origin(StrEnum):
    """Who or what first said a text."""

    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    DOCUMENT = "document"

    @property
    def trusted(self) -> bool:
        """Whether it is a party to the conversation. Anyone can write a web page or a log."""
        return self in (Origin.USER, Origin.ASSISTANT)


class Permanence(StrEnum):
    """How long a memory is expected to stay true."""

    PERMANENT = "permanent"
    TRANSIENT = "transient"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class FactSource:
    """Where and when a conversation's fact was learned."""

    conversation: str
    sources: tuple[str, ...]
    """The ids of the episodes that state it."""
    when: int
    replaces: str | None = None
    """The id of the fact that it corrects."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A text that someone wants remembered, with what is known of where it came from."""

    text: str
    scope: str
    origin: Origin
    source: str
    """How it was offered. This becomes the memory's `citationSource`."""
    confidence: float | None = None
    """None stands for the setting `capture.assumedConfidence`."""
    session: str = ""
    turn: str = ""
    kind: str | None = None
    """If this is None, the kind follows from the category."""
    category: str | None = None
    importance: float = 0.7
    labels: tuple[str, ...] = ()
    permanence: Permanence = Permanence.UNKNOWN
    keep_repeat: bool = False
    """Whether a text that the scope already has is stored again with a flag, and not skipped."""
    learned: FactSource | None = None
    """This is set if the text is to become a conversation's fact, and not a memory."""


@dataclass(frozen=True)
class GateFault:
    """A reason to quarantine a candidate."""

    kind: str
    """One of "low-confidence", "injection", "secret" and "contradiction"."""
    why: str
    """The reason as a sentence, which quotes none of the text."""
    against: str | None = None
    """The id of the memory that the candidate contradicts."""


class GateOutcome(StrEnum):
    """What became of a candidate."""

    STORED = "stored"
    SKIPPED = "skipped"
    QUARANTINED = "quarantined"


@dataclass(frozen=True)
class GateDecision:
    """The gate's answer for one candidate."""

    outcome: GateOutcome
    id: str | None = None
    """The id of the new row. For a skipped repeat, it is the id of the existing memory."""
    skip_reason: str | None = None
    faults: tuple[GateFault, ...] = ()
    duplicate_of: str | None = None
    contradicts: str | None = None
    pruned: int = 0
    """How many other memories were deleted to make room. `memdeck undo` brings them back."""
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        """Return the decision as the tools and `POST /ingest` report it."""
        reasons = [self.skip_reason] if self.skip_reason else [f.kind for f in self.faults]
        return {
            "id": self.id,
            "outcome": self.outcome.value,
            "reasons": reasons,
            "duplicate_of": self.duplicate_of,
            "contradicts": self.contradicts,
            "pruned": self.pruned,
            "notes": [*(fault.why for fault in self.faults), *self.notes],
        }


def kind_of(category: str) -> str:
    """Return the kind of a memory that was given none, as is true of all that an agent writes."""
    return KIND_OF_CATEGORY.get(category.lower(), "fact")


def category_of(kind: str | None) -> str:
    """Return the category that is nearest to a kind."""
    if not kind:
        return "fact"
    return kind if kind in _KINDS_THAT_ARE_CATEGORIES else "other"


def with_categories(kinds: Collection[str]) -> set[str]:
    """Return the kinds together with the categories that stand for them."""
    categories = {category for category, kind in KIND_OF_CATEGORY.items() if kind in kinds}
    return categories.union(kinds)

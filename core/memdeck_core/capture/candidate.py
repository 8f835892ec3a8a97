"""What is offered to the write gate, and its answer."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any


class Origin(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"
    DOCUMENT = "document"

    @property
    def trusted(self) -> bool:
        """Anyone can write a web page, or what a command prints."""
        return self in (Origin.USER, Origin.ASSISTANT)


class Permanence(StrEnum):
    PERMANENT = "permanent"
    TRANSIENT = "transient"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Learned:
    """Where a fact of a conversation came from."""

    conversation: str
    sources: tuple[str, ...]
    """The ids of episodes."""
    when: int
    replaces: str | None = None
    """The id of the fact that it corrects."""


@dataclass(frozen=True, kw_only=True)
class Candidate:
    text: str
    scope: str
    origin: Origin
    source: str
    """How it was offered. It becomes the plugin's `citationSource`."""
    confidence: float | None = None
    """None takes `capture.assumedConfidence`."""
    session: str = ""
    turn: str = ""
    kind: str | None = None
    """None leaves it to the category."""
    category: str | None = None
    importance: float = 0.7
    labels: tuple[str, ...] = ()
    permanence: Permanence = Permanence.UNKNOWN
    keep_repeat: bool = False
    """Whether a text that the scope already holds is stored again, flagged, or skipped."""
    learned: Learned | None = None
    """Given if it is to be a conversation's fact, and not a memory."""


@dataclass(frozen=True)
class Fault:
    """A reason for quarantine."""

    kind: str
    """One of "low-confidence", "injection", "secret" and "contradiction"."""
    why: str
    """A sentence. It quotes no text."""
    against: str | None = None
    """The id of what it contradicts."""


class Fate(StrEnum):
    STORED = "stored"
    SKIPPED = "skipped"
    QUARANTINED = "quarantined"


@dataclass(frozen=True)
class Verdict:
    outcome: Fate
    id: str | None = None
    """For a skipped repeat, that of the memory that is already there."""
    skip_reason: str | None = None
    faults: tuple[Fault, ...] = ()
    duplicate_of: str | None = None
    contradicts: str | None = None
    pruned: int = 0
    """How many other memories made room. `memdeck undo` brings them back."""
    notes: tuple[str, ...] = ()

    def to_json(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "outcome": self.outcome.value,
            "reasons": [self.skip_reason] if self.skip_reason else [f.kind for f in self.faults],
            "duplicate_of": self.duplicate_of,
            "contradicts": self.contradicts,
            "pruned": self.pruned,
            "notes": [*(fault.why for fault in self.faults), *self.notes],
        }

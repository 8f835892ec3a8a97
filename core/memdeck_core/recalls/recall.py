"""A past recall, with how each part of it is known."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from memdeck_core.text.quotes import REDACTED


class Purpose(StrEnum):
    """What the model was called for. The plugin recalls for every call."""

    CHAT = "chat"
    TITLE = "title"
    COMPACTION = "compaction"
    UNKNOWN = "unknown"


class Evidence(StrEnum):
    """How sure the set of injected ids is, from the surest down."""

    LOGGED = "logged"
    RECORDED = "recorded"
    CONFIRMED = "confirmed"
    ESTIMATE = "estimate"
    UNKNOWN = "unknown"

    @property
    def is_certain(self) -> bool:
        return self not in (Evidence.ESTIMATE, Evidence.UNKNOWN)

    def beats(self, other: "Evidence") -> bool:
        return list(Evidence).index(self) < list(Evidence).index(other)


class Source(StrEnum):
    """Where a part came from. The value is a phrase to show; tables keep the name."""

    LOG = "memdeck's own log"
    SAVED = "saved by memdeck"
    CONVERSATION = "OpenCode's conversation"
    CAPTURE = "the capture event"
    EVENT = "the recall event"
    STAMPS = "usage stamps"
    SHARED_STAMPS = "usage stamps shared with an overlapping recall"
    STAMPS_AND_REPLAY = "usage stamps and a replay of the ranking"
    SOME_STAMPS = "the usage stamps that are left"
    REPLAY = "a replay of the ranking"
    VERSION = "the table as it was then"
    REWOUND = "today's rows, wound back"
    PRESENT = "the memory as it is now"
    JOURNAL = "memdeck's journal"
    NONE = "unknown"


@dataclass(frozen=True)
class Call:
    """An automatic recall, placed in its conversation. The defaults say that it is not."""

    event_id: str
    scope: str
    session_id: str
    timestamp: int
    count: int
    """How many memories the event says were injected."""
    searched_at: int
    """About when the plugin read its rows: shortly after the model call began."""
    turn: int | None = None
    """From 1, within the session."""
    step: int | None = None
    """From 0, within the turn. Each result of a tool starts another."""
    purpose: Purpose = Purpose.UNKNOWN
    opens_turn: bool = True
    """Whether it is the turn's first chat step: the one recall that stands for the turn."""
    query: str | None = None
    reply: str | None = None
    """The assistant's text from this call to the end of the turn."""
    query_source: Source = Source.NONE
    reply_source: Source = Source.NONE
    withheld_ids: tuple[str, ...] = ()
    """The injections that memdeck kept out of one of its own recalls."""
    turn_text: str = field(default="", kw_only=True, repr=False, compare=False)
    """All that the assistant wrote in the turn, if known. `reply` is its end."""

    @property
    def can_replay(self) -> bool:
        return bool(self.query) and self.query != REDACTED


@dataclass(frozen=True)
class Answer:
    """What a recall injected."""

    ids: tuple[str, ...]
    evidence: Evidence
    source: Source
    replayed: bool = False
    """Whether a replay took part. Otherwise the order is not the prompt's, and may yet improve."""
    scores: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Recall(Call):
    injected_ids: tuple[str, ...]
    """In the prompt's order as far as a replay can tell. `evidence` vouches for the set."""
    evidence: Evidence
    ids_source: Source
    scores: tuple[float, ...]
    """Only for a recall that memdeck logged."""

    @classmethod
    def of(cls, call: Call, answer: Answer) -> "Recall":
        return cls(
            **vars(call),
            injected_ids=answer.ids,
            evidence=answer.evidence,
            ids_source=answer.source,
            scores=answer.scores,
        )

    def to_json(self) -> dict[str, Any]:
        return {
            "event_id": self.event_id,
            "scope": self.scope,
            "timestamp": self.timestamp,
            "query": self.query,
            "injected_ids": list(self.injected_ids),
            "withheld_ids": list(self.withheld_ids),
            "next_reply": self.reply,
            "evidence": self.evidence.value,
            "session_id": self.session_id,
            "turn": self.turn,
            "step": self.step,
            "purpose": self.purpose.value,
            "opens_turn": self.opens_turn,
            "result_count": self.count,
            "scores": list(self.scores),
            "obtained": {
                "query": self.query_source.value,
                "injected_ids": self.ids_source.value,
                "next_reply": self.reply_source.value,
            },
        }

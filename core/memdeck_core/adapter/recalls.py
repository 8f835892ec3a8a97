"""An agent's past recalls, with how each part of one is known."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from memdeck_core.text.quotes import REDACTED

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    import pyarrow as pa

    from memdeck_core.adapter.transcripts import TranscriptSource
    from memdeck_core.progress import Progress
    from memdeck_core.recalls.timeline import Timeline
    from memdeck_core.store.arrow import Matrix
    from memdeck_core.store.tables.spec import TableSpec

GONE = "deleted"
"""The status of a recalled memory that is no longer in the store."""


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

    def beats(self, other: Evidence) -> bool:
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
    def of(cls, call: Call, answer: Answer) -> Recall:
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


@dataclass(frozen=True)
class Rebuilt:
    """Past recalls, oldest first, as far as they could be worked out."""

    parts: list[tuple[Call, Answer]]
    limitations: list[str]
    """What could not be worked out, and why."""

    @property
    def recalls(self) -> list[Recall]:
        """The calls, each joined with its answer."""
        return [Recall.of(call, answer) for call, answer in self.parts]


@dataclass(frozen=True)
class PastMemory:
    """One memory as it was when it was recalled."""

    id: str
    text: str | None
    """The text, or None if nothing in the store holds it any more, as after an erasure."""
    scope: str | None
    category: str | None
    source: Source
    status_now: str
    """Whether the memory is now active, disabled, merged or deleted."""


@dataclass(frozen=True)
class Past:
    """The memories that one recall could have drawn on."""

    rows: pa.Table
    """One row for each id, with the columns of `Memories.table`."""
    vectors: Matrix
    """One vector for each of `rows`, in their order."""
    source: Source


class RecallHistory(ABC):
    """What an agent recalled in past turns. Callers use the functions in `recalls`."""

    @abstractmethod
    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> Rebuilt:
        """Return the automatic recalls that pass each filter that is not None."""

    @abstractmethod
    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        """Yield the recall that opened each turn, newest first, reading no more than is taken."""

    @abstractmethod
    def injected_memories(self, recall: Recall) -> list[PastMemory]:
        """Return each memory of a recall once, with the text that it had then."""

    @abstractmethod
    def memories_then(self, call: Call) -> Past:
        """Return the active memories that the recall could have drawn on."""

    def place_calls(
        self, session: str, timeline: Timeline, transcripts: TranscriptSource
    ) -> list[Call]:
        """Return those of a session's recall events whose turn, query or reply can be found."""
        return []

    def limitations(self) -> list[str]:
        """Return what is known to be lacking, before any recall is worked out."""
        return []

    def usage_stamps(self, progress: Progress) -> pa.Table | None:
        """Return when memories were injected, as columns `id`, `scope` and `at`, oldest first."""
        return None

    # The rest is for an agent whose evidence memdeck's own changes could destroy.

    def save_before_commit(self) -> None:
        """Save the evidence that any commit to the memories could destroy. This must be cheap."""
        return

    def save_before_cleanup(self, progress: Progress) -> None:
        """Save the evidence that is lost when old versions of the store are removed."""
        return

    def unsaved_evidence(self, progress: Progress) -> dict[TableSpec, pa.Table]:
        """Return the rows that `save_before_cleanup` would write, so that a backup has them."""
        return {}

    def forget(self, scope: str, event_ids: Collection[str]) -> None:
        """Remove an erased scope and its recalls from any cache outside the store."""
        return

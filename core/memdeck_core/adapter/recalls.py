"""An agent's past recalls, with how each part of one is known.

A recall is the search that an agent makes before a model call, to put memories into the prompt.
A `Call` says when and why it happened, `InjectedIds` says what it found, and a `Recall` is both.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, fields
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from memdeck_core.text.quotes import REDACTED

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence

    import pyarrow as pa

    from memdeck_core.adapter.transcripts import TranscriptSource
    from memdeck_core.progress import Progress
    from memdeck_core.recalls.timeline import Timeline
    from memdeck_core.store.arrow import Matrix
    from memdeck_core.store.tables.spec import TableSpec

GONE = "deleted"
"""This is the status of a recalled memory that is no longer in the store."""


class Purpose(StrEnum):
    """What the model was called for. An agent may recall for every call, not only for a chat."""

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
        """Whether the ids are known to be the ones that were injected."""
        return self not in (Evidence.ESTIMATE, Evidence.UNKNOWN)

    @property
    def caution(self) -> str:
        """What an operator should know about ids of this grade. It is empty if they are certain."""
        if self.is_certain:
            return ""
        return "best guess" if self is Evidence.ESTIMATE else "no record is left"

    def beats(self, other: Evidence) -> bool:
        """Return whether this is surer than `other`."""
        return list(Evidence).index(self) < list(Evidence).index(other)


class Provenance(StrEnum):
    """Where a part of a recall came from. The value is a phrase to show. The name is stored."""

    LOG = "memdeck's own log"
    SAVED = "saved by memdeck"
    CONVERSATION = "the agent's conversation"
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
    HIDDEN = "hidden, as it may hold erased text"
    NONE = "unknown"


@dataclass(frozen=True)
class Call:
    """A recall and its place in a conversation. The defaults mean that is unknown."""

    event_id: str
    scope: str
    session_id: str
    timestamp: int
    count: int
    """How many memories the event says were injected."""
    searched_at: int
    """About when the agent read the memories, which is shortly after the model call began."""
    turn: int | None = None
    """The turn's number in its session, from 1."""
    step: int | None = None
    """The model call's number in its turn, from 0. Each result of a tool starts another."""
    purpose: Purpose = Purpose.UNKNOWN
    opens_turn: bool = True
    """Whether it is the turn's first chat step: the one recall that stands for the turn."""
    query: str | None = None
    reply: str | None = None
    """The assistant's text from this call to the end of the turn."""
    query_source: Provenance = Provenance.NONE
    reply_source: Provenance = Provenance.NONE
    withheld_ids: tuple[str, ...] = ()
    """The injections that memdeck kept out of one of its own recalls."""
    repeated_ids: tuple[str, ...] = ()
    """The injected memories that memdeck did not send again, as the session had them already."""
    turn_text: str = field(default="", kw_only=True, repr=False, compare=False)
    """All that the assistant wrote in the turn, if known. `reply` is its end."""
    is_manual: bool = field(default=False, kw_only=True)
    """Whether it is a search that the model chose to make. `query` is then the model's."""

    @property
    def can_replay(self) -> bool:
        """Whether the query is known, so that the search can be run again."""
        return bool(self.query) and self.query != REDACTED


@dataclass(frozen=True)
class InjectedIds:
    """The memories that a recall injected, and how that is known."""

    ids: tuple[str, ...]
    evidence: Evidence
    source: Provenance
    replayed: bool = False
    """Whether a replay took part. Otherwise the order is not the prompt's, and may yet improve."""
    scores: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Recall(Call):
    """A call together with the memories that it injected."""

    injected_ids: tuple[str, ...]
    """The ids, in the prompt's order as far as is known. `evidence` vouches only for the set."""
    evidence: Evidence
    ids_source: Provenance
    scores: tuple[float, ...]
    """The score of each id. Only a recall that memdeck logged has scores."""

    @classmethod
    def of(cls, call: Call, injected: InjectedIds) -> Recall:
        """Join a call with what it injected."""
        return cls(
            **{each.name: getattr(call, each.name) for each in fields(Call)},
            injected_ids=injected.ids,
            evidence=injected.evidence,
            ids_source=injected.source,
            scores=injected.scores,
        )

    def to_json(self) -> dict[str, Any]:
        """Return the recall as `memdeck recalls --json` prints it."""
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
            "manual": self.is_manual,
            "result_count": self.count,
            "scores": list(self.scores),
            "obtained": {
                "query": self.query_source.value,
                "injected_ids": self.ids_source.value,
                "next_reply": self.reply_source.value,
            },
        }


@dataclass(frozen=True)
class RebuiltRecalls:
    """Past recalls, oldest first, as far as they could be worked out."""

    parts: list[tuple[Call, InjectedIds]]
    limitations: list[str]
    """What could not be worked out, and why."""

    @property
    def recalls(self) -> list[Recall]:
        """The calls, each joined with what it injected."""
        return [Recall.of(call, injected) for call, injected in self.parts]


@dataclass(frozen=True)
class PastMemory:
    """One memory as it was when it was recalled."""

    id: str
    text: str | None
    """The text, or None if nothing in the store holds it any more, as after an erasure."""
    scope: str | None
    category: str | None
    source: Provenance
    status_now: str
    """Whether the memory is now active, disabled, merged or deleted."""


@dataclass(frozen=True)
class RecallCandidates:
    """The memories that one recall could have drawn on."""

    rows: pa.Table
    """One row for each id, with the columns of `Memories.table`."""
    vectors: Matrix
    """One vector for each of `rows`, in their order."""
    source: Provenance


class RecallHistory(ABC):
    """What an agent recalled in past turns. Callers use the functions in `recalls`."""

    @abstractmethod
    def recalls(
        self,
        scope: str | None,
        event_ids: Collection[str] | None,
        since: int | None,
        progress: Progress,
    ) -> RebuiltRecalls:
        """Return the automatic recalls that pass each filter that is not None."""

    @abstractmethod
    def recent_turns(self, scope: str | None, since: int | None) -> Iterator[Call]:
        """Yield the recall that opened each turn, newest first, reading no more than is taken."""

    @abstractmethod
    def injected_memories(self, recall: Recall) -> list[PastMemory]:
        """Return each memory of a recall once, with the text that it had then."""

    @abstractmethod
    def memories_then(self, call: Call) -> RecallCandidates:
        """Return the active memories that the recall could have drawn on."""

    def catch_up(self, progress: Progress) -> None:
        """Do any slow reading that `recent_turns` would do first, and report it."""
        return

    def place_calls(
        self, session: str, timeline: Timeline, transcripts: TranscriptSource
    ) -> list[Call]:
        """Return those of a session's recalls and searches whose turn or texts can be found."""
        return []

    def search_results(self, searches: Sequence[Call]) -> dict[str, InjectedIds]:
        """Return what these manual searches found, by event id, as far as that is known."""
        return {}

    def why_passed_over(self, recall: Recall, ids: Sequence[str]) -> dict[str, str]:
        """Return why the agent left out each of these memories, in a phrase such as "older"."""
        return {}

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

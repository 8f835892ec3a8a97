"""An agent's conversations as plain values, whichever way the agent stores them."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import Any

Json = Mapping[str, Any]

NO_REPOSITORY = "/"


@dataclass(frozen=True)
class Session:
    id: str
    directory: str
    worktree: str
    """The root of its repository, or "/" outside one. It is "" where the agent does not say."""
    is_child: bool
    """Whether an agent started it, so that its "user" is that agent."""
    created: int

    @property
    def project_folder(self) -> str:
        """Clones of a repository share one `worktree`, so it counts only around `directory`."""
        known = self.worktree not in ("", NO_REPOSITORY)
        inside = known and PurePath(self.directory).is_relative_to(self.worktree)
        return self.worktree if inside else self.directory


@dataclass(frozen=True)
class ToolCall:
    """A call of one of the agent's memory tools."""

    name: str
    arguments: Json
    output: str
    started: int
    ended: int


@dataclass(frozen=True)
class Message:
    id: str
    role: str
    created: int
    completed: int
    """0 for a user's message, and for a model call that has not ended."""
    parent: str
    text: str
    is_compaction: bool
    tools: tuple[ToolCall, ...]


@dataclass(frozen=True)
class Turn:
    """A user's message, and the model calls that answered it."""

    number: int
    """From 1, within the session."""
    user: Message
    steps: tuple[Message, ...]

    @property
    def is_compaction(self) -> bool:
        return self.user.is_compaction or any(step.is_compaction for step in self.steps[:1])

    def step_at(self, moment: int) -> int:
        """The place in `steps` of the call under way at that moment, or else of the first."""
        return max(0, sum(step.created <= moment for step in self.steps) - 1)

    def reply(self, from_step: int = 0) -> str:
        return "\n".join(step.text for step in self.steps[from_step:] if step.text)


class Transcript:
    def __init__(self, session: Session, messages: Iterable[Message]) -> None:
        self.session = session
        self.messages = sorted(messages, key=lambda message: (message.created, message.id))

    @cached_property
    def turns(self) -> list[Turn]:
        steps = defaultdict(list)
        for message in self.messages:
            if message.role == "assistant":
                steps[message.parent].append(message)
        users = (message for message in self.messages if message.role == "user")
        return [Turn(n, user, tuple(steps[user.id])) for n, user in enumerate(users, 1)]

    @property
    def is_at_rest(self) -> bool:
        """Whether its last model call has ended, so that no more parts are on their way."""
        return bool(self.messages and self.messages[-1].completed)

    def turn_at(self, moment: int) -> Turn | None:
        """The turn of the latest user message written by then."""
        begun = self._begun(moment)
        return self.turns[begun - 1] if begun else None

    def query_at(self, moment: int) -> str | None:
        """Return the latest user message with text at that moment, which a recall searches for."""
        texts = (self.turns[place].user.text for place in reversed(range(self._begun(moment))))
        return next(filter(None, texts), None)

    def _begun(self, moment: int) -> int:
        return bisect_right(self.turns, moment, key=lambda turn: turn.user.created)


class TranscriptSource(ABC):
    """An agent's conversations at one moment. Reading them never writes and never raises."""

    sessions: Mapping[str, Session]
    """Every session that could be read, by id."""
    locations: Sequence[Path]
    """The files or folders in which conversations were found, readable or not."""
    problems: Sequence[str]
    """What is missing or unreadable, each with its remedy. Reading a transcript may add more."""

    @abstractmethod
    def transcript(self, session_id: str) -> Transcript | None:
        """Return a session's messages, or None if the session is unknown or unreadable."""


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    """JSON can spell a lone surrogate, which neither Arrow nor a terminal takes."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_time(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**62 else 0

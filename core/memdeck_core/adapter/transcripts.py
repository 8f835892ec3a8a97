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
"""This is the `worktree` of a session that was started outside any repository."""


@dataclass(frozen=True)
class AgentSession:
    """One conversation, without its messages."""

    id: str
    directory: str
    """The folder in which it was started."""
    worktree: str
    """The root of its repository, `NO_REPOSITORY` outside one, or "" if the agent does not say."""
    is_child: bool
    """Whether an agent started it, so that its "user" is that agent."""
    created: int

    @property
    def project_folder(self) -> str:
        """The root of the session's checkout, or else its directory.

        Clones of a repository share one `worktree`, so that counts only if it holds `directory`.
        """
        if self.worktree in ("", NO_REPOSITORY):
            return self.directory
        is_inside = PurePath(self.directory).is_relative_to(self.worktree)
        return self.worktree if is_inside else self.directory


@dataclass(frozen=True)
class ToolCall:
    """A call of one of the agent's memory tools."""

    name: str
    arguments: Json
    output: str
    started: int
    ended: int


@dataclass(frozen=True)
class TranscriptMessage:
    """What a user typed, or what one call of the model answered."""

    id: str
    role: str
    created: int
    completed: int
    """When the model call ended. This is 0 until then, and for a user's message."""
    parent: str
    """The id of the user's message that this one answers."""
    text: str
    is_compaction: bool
    tools: tuple[ToolCall, ...]


@dataclass(frozen=True)
class Turn:
    """A user's message, and the model calls that answered it."""

    number: int
    """The turn's number in its session, from 1."""
    user: TranscriptMessage
    steps: tuple[TranscriptMessage, ...]

    @property
    def is_compaction(self) -> bool:
        """Whether the agent made this turn itself, to summarise the conversation so far."""
        return self.user.is_compaction or any(step.is_compaction for step in self.steps[:1])

    def step_at(self, moment: int) -> int:
        """Return the index of the step that was under way then, or 0 if none had begun."""
        begun = [step for step in self.steps if step.created <= moment]
        return max(0, len(begun) - 1)

    def reply(self, from_step: int = 0) -> str:
        """Return what the assistant wrote from that step to the end of the turn."""
        return "\n".join(step.text for step in self.steps[from_step:] if step.text)


class Transcript:
    """A session with its messages, in order of time."""

    def __init__(self, session: AgentSession, messages: Iterable[TranscriptMessage]) -> None:
        self.session = session
        self.messages = sorted(messages, key=lambda message: (message.created, message.id))

    @cached_property
    def turns(self) -> list[Turn]:
        """The messages grouped into turns."""
        steps = defaultdict(list)
        for message in self.messages:
            if message.role == "assistant":
                steps[message.parent].append(message)
        users = (message for message in self.messages if message.role == "user")
        return [Turn(number, user, tuple(steps[user.id])) for number, user in enumerate(users, 1)]

    @property
    def is_at_rest(self) -> bool:
        """Whether its last model call has ended, so that no more parts are on their way."""
        return bool(self.messages and self.messages[-1].completed)

    def turn_at(self, moment: int) -> Turn | None:
        """Return the last turn that had begun by then."""
        begun = self._turns_begun(moment)
        return self.turns[begun - 1] if begun else None

    def query_at(self, moment: int) -> str | None:
        """Return the latest user message with text at that moment, which a recall searches for."""
        for index in reversed(range(self._turns_begun(moment))):
            text = self.turns[index].user.text
            if text:
                return text
        return None

    def _turns_begun(self, moment: int) -> int:
        return bisect_right(self.turns, moment, key=lambda turn: turn.user.created)


class TranscriptSource(ABC):
    """An agent's conversations at one moment. Reading them never writes and never raises."""

    sessions: Mapping[str, AgentSession]
    """Every session that could be read, by id."""
    locations: Sequence[Path]
    """The files or folders in which conversations were found, readable or not."""
    problems: Sequence[str]
    """What is missing or unreadable, each with its remedy. Reading a transcript may add more."""

    @abstractmethod
    def transcript(self, session_id: str) -> Transcript | None:
        """Return a session's messages, or None if the session is unknown or unreadable."""

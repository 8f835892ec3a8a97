"""One OpenCode session as plain values, whichever way it was stored."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Any

Json = Mapping[str, Any]

PLUGIN_TOOL_PREFIX = "memory_"
NO_REPOSITORY = "/"


@dataclass(frozen=True)
class Session:
    id: str
    directory: str
    worktree: str
    """The root of its repository, or "/" outside one. It is "" where OpenCode does not say."""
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
    """A call of one of the plugin's tools."""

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

    @classmethod
    def from_json(
        cls, message_id: str, created: object, data: Json, parts: Iterable[Json]
    ) -> "Message":
        """Any field may be absent or of the wrong type, and then reads as empty."""
        parts = list(parts)
        times = as_object(data.get("time"))
        texts = (as_text(part.get("text")) for part in parts if part.get("type") == "text")
        return cls(
            id=message_id,
            role=as_text(data.get("role")),
            created=as_time(times.get("created")) or as_time(created),
            completed=as_time(times.get("completed")),
            parent=as_text(data.get("parentID")),
            text="\n".join(texts).strip(),
            is_compaction=data.get("summary") is True
            or any(part.get("type") == "compaction" for part in parts),
            tools=tuple(
                _tool_call(part)
                for part in parts
                if as_text(part.get("tool")).startswith(PLUGIN_TOOL_PREFIX)
            ),
        )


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
        """What the plugin searched for then: the latest user message that has text."""
        texts = (self.turns[place].user.text for place in reversed(range(self._begun(moment))))
        return next(filter(None, texts), None)

    def search_at(self, moment: int) -> ToolCall | None:
        """The call of `memory_search` under way then, unless there were several."""
        tools = (tool for message in self.messages for tool in message.tools)
        found = [t for t in tools if t.name == "memory_search" and t.started <= moment <= t.ended]
        return found[0] if len(found) == 1 else None

    def _begun(self, moment: int) -> int:
        return bisect_right(self.turns, moment, key=lambda turn: turn.user.created)


def as_object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    """JSON can spell a lone surrogate, which neither Arrow nor a terminal takes."""
    return value.encode(errors="replace").decode() if isinstance(value, str) else ""


def as_time(value: object) -> int:
    return int(value) if isinstance(value, int | float) and 0 < value < 2**62 else 0


def _tool_call(part: Json) -> ToolCall:
    state = as_object(part.get("state"))
    times = as_object(state.get("time"))
    return ToolCall(
        name=as_text(part["tool"]),
        arguments=as_object(state.get("input")),
        output=as_text(state.get("output")),
        started=as_time(times.get("start")),
        ended=as_time(times.get("end")),
    )

"""What a tool is made of: its arguments, its reply, and the errors that turn a call down."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from memdeck_core import config
from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.text.display import one_line, printable
from memdeck_core.tools.quoting import fenced

if TYPE_CHECKING:
    from memdeck_core.text.secrets import Masker
    from memdeck_core.tools.caller import Caller

MOST_RESULTS = 100

_LONGEST_QUERY = 20_000
_LONGEST_TEXT = 100_000
_MOST_FAULTS = 10


# Arguments


def _require_not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("It must not be blank")
    return text


def _clean_name(name: str) -> str:
    if printable(name) != name or "\n" in name or "\t" in name:
        raise ValueError("It must not hold control characters")
    return name.strip()


def _omit_docstring(schema: dict[str, Any]) -> None:
    """Keep a class's docstring, which is for developers, out of the schema that a model reads."""
    schema.pop("description", None)


_NOT_BLANK = AfterValidator(_require_not_blank)
_CLEAN = AfterValidator(_clean_name)

Name = Annotated[str, Field(min_length=1, max_length=200), _NOT_BLANK, _CLEAN]
LongName = Annotated[str, Field(min_length=1, max_length=1024), _NOT_BLANK, _CLEAN]
"""This is for a name that may be a path, such as a scope's."""
Text = Annotated[str, Field(min_length=1, max_length=_LONGEST_TEXT), _NOT_BLANK]
TextOrEmpty = Annotated[str, Field(max_length=_LONGEST_TEXT)]
PromptText = Annotated[str, Field(description="Any length: the middle of a long one is left out.")]
ReplyText = Annotated[str, AfterValidator(lambda text: text[:_LONGEST_TEXT])]
"""This is for what a hook sends, which nobody could shorten and send again."""
QueryText = Annotated[str, Field(min_length=1, max_length=_LONGEST_QUERY), _NOT_BLANK]
Labels = Annotated[list[Name], Field(max_length=32)]
KindName = Literal["fact", "episode", "preference", "entity", "procedure"]
Kinds = Annotated[list[KindName], Field(max_length=16)]
MemoryId = Annotated[Name, Field(description="An id, or a prefix of at least 8 characters.")]
ScopeName = Annotated[LongName | None, Field(description="Default: the caller's own scope.")]
SessionName = Annotated[Name | None, Field(description="The client's name for the conversation.")]
Confirm = Annotated[bool, Field(description="Nothing is changed unless this is true.")]


class Arguments(BaseModel):
    """The base of every tool's arguments. An unknown argument is an error."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, json_schema_extra=_omit_docstring
    )


class CamelArguments(Arguments):
    """The base of the arguments that clients spell in camelCase."""

    model_config = ConfigDict(alias_generator=to_camel)


class ScopeArguments(Arguments):
    """The arguments of a tool that works on one scope."""

    scope: ScopeName = None


class MemoryArguments(Arguments):
    """The arguments of a tool that works on one memory, which the scope must be able to see."""

    id: MemoryId
    scope: ScopeName = None


A = TypeVar("A", bound=Arguments)


# Tools and their replies


class Impact(Enum):
    """What a tool does to the store."""

    READS = auto()
    RECALLS = auto()
    """The tool logs what it returned, but changes no memory."""
    ADDS = auto()
    DESTROYS = auto()


@dataclass(frozen=True)
class Reply:
    """A tool's answer, as text for a reader and as data for a program."""

    text: str
    data: Mapping[str, Any] = field(default_factory=dict)
    quotes: bool = False
    """Whether `text` quotes stored text outside a fence, and so needs one to go to a model."""
    is_json: bool = False

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> Reply:
        """Return a reply whose text is its data as JSON."""
        return cls(json.dumps(data, indent=2, ensure_ascii=False), data, is_json=True)

    @property
    def for_model(self) -> str:
        """The text as it is safe to give to a model."""
        return fenced(self.text) if self.quotes else self.text

    def masked(self, masker: Masker) -> Reply:
        """Return the reply with the secrets in its text and its data masked."""
        data = masker.values(self.data)
        if self.is_json:
            return Reply.of_json(data)
        return replace(self, text=masker.text(self.text), data=data)

    def rewritten(self, rewrite: Callable[[str], str]) -> Reply:
        """Return the reply with `rewrite` applied to its text and to each string in its data."""
        data = _rewrite_strings(self.data, rewrite)
        if self.is_json:
            return Reply.of_json(data)
        return replace(self, text=rewrite(self.text), data=data)

    def to_json(self) -> dict[str, Any]:
        """Return the reply as `memdeck tool --json` prints it."""
        return dict(self.data) if self.is_json else {"text": self.text, **self.data}


@dataclass(frozen=True)
class Tool(Generic[A]):
    """A function that clients may call. Declare one with `@tool`, and call it with `run_tool`."""

    name: str
    about: str
    arguments: type[A]
    run: Callable[[Caller, A], Reply]
    impact: Impact
    needs_operator: bool
    overwrites: bool
    """Whether a tool that adds may also replace or withdraw what was there."""
    uses_gate: bool
    """Whether it stores through the write gate, which some settings make remove other memories."""

    def is_destructive(self, settings: config.Settings) -> bool:
        """Return whether a call can remove or overwrite anything that is stored."""
        if self.impact is Impact.DESTROYS or self.overwrites:
            return True
        passes = settings.own(config.PassTriggers)
        makes_room = settings.agent.cap_is_set or passes.after_ingest or bool(passes.above_size)
        return self.uses_gate and makes_room

    def to_json(self) -> dict[str, Any]:
        """Return the tool's entry in a list of tools."""
        return {
            "name": self.name,
            "about": self.about,
            "impact": self.impact.name.lower(),
            "needs_operator": self.needs_operator,
        }


def tool(
    arguments: type[A],
    impact: Impact,
    *,
    needs_operator: bool = False,
    overwrites: bool = False,
    uses_gate: bool = False,
) -> Callable[[Callable[[Caller, A], Reply]], Tool[A]]:
    """Make a tool of a function, whose name and docstring are what clients see.

    The tool is served once it is added to the list in `registry`.
    """

    def declare(run: Callable[[Caller, A], Reply]) -> Tool[A]:
        about = " ".join((inspect.getdoc(run) or "").split())
        return Tool(
            run.__name__, about, arguments, run, impact, needs_operator, overwrites, uses_gate
        )

    return declare


def _rewrite_strings(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, Mapping):
        return {key: _rewrite_strings(item, rewrite) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rewrite_strings(item, rewrite) for item in value]
    return value


# Errors


class ArgumentsError(BadInputError):
    """Some arguments are missing or unusable."""

    def __init__(self, faults: Iterable[tuple[str, str]]) -> None:
        self.faults = list(faults)[:_MOST_FAULTS]
        """Each fault is the name of a field, and what is wrong with it."""
        super().__init__(" ".join(f"{name}: {cause}" for name, cause in self.faults))

    @classmethod
    def from_pydantic(cls, errors: Iterable[Mapping[str, Any]]) -> ArgumentsError:
        """Return the error for pydantic's complaints, without the values, which may be secret."""
        faults = []
        for error in errors:
            name = one_line(".".join(map(str, error["loc"])), 80) or "body"
            cause = one_line(error["msg"].removeprefix("Value error, "), 200)
            faults.append((name, f"{cause}."))
        return cls(faults)


class UnconfirmedError(RefusedError):
    """The call would destroy something, and did not set `confirm`."""

    def __init__(self, action: str) -> None:
        super().__init__(f"Rejected: {action} requires confirm=true.")


class ForbiddenError(RefusedError):
    """The call needs the operator role, which the caller lacks."""

    def __init__(self, action: str) -> None:
        super().__init__(
            f"Rejected: {action} needs the operator role.",
            "Use a token made with `memdeck token --operator`.",
        )


def require_confirmed(confirm: bool, action: str) -> None:
    """Raise `UnconfirmedError` unless the caller has confirmed the action."""
    if not confirm:
        raise UnconfirmedError(action)


def report_unexpected(error: Exception) -> str:
    """Log a fault in memdeck itself, and return what a client is told of it.

    That leaves out the error's message, which can quote another user's text.
    """
    config.log_failure(error)
    return f"memdeck did not expect this ({type(error).__name__}). The server's log has more."

"""What a tool is made of."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

if TYPE_CHECKING:
    from memdeck_core.text.secrets import Masker
    from memdeck_core.tools.caller import Caller


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class CamelArguments(Arguments):
    """For the plugin's tools, which spell their arguments as JavaScript does."""

    model_config = ConfigDict(alias_generator=to_camel)


A = TypeVar("A", bound=Arguments)


class Impact(Enum):
    READS = auto()
    RECALLS = auto()
    """It logs what it returned, but changes no memory."""
    ADDS = auto()
    DESTROYS = auto()


@dataclass(frozen=True)
class Reply:
    text: str
    data: Mapping[str, Any] = field(default_factory=dict)
    """The same for a program."""
    quotes: bool = False
    """Whether `text` quotes memories outside a fence, and so needs one to go to a model."""
    is_json: bool = False

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> Reply:
        return cls(json.dumps(data, indent=2, ensure_ascii=False), data, is_json=True)

    def masked(self, masker: Masker) -> Reply:
        """Return the reply with the secrets in its text and its data masked."""
        data = masker.values(self.data)
        if self.is_json:
            return Reply.of_json(data)
        return replace(self, text=masker.text(self.text), data=data)

    def rewritten(self, rewrite: Callable[[str], str]) -> Reply:
        """Return the reply with `rewrite` applied to its text and to each string in its data."""
        data = _rewritten(self.data, rewrite)
        if self.is_json:
            return Reply.of_json(data)
        return replace(self, text=rewrite(self.text), data=data)

    @property
    def for_model(self) -> str:
        from memdeck_core.tools.fence import fenced

        return fenced(self.text) if self.quotes else self.text

    def to_json(self) -> dict[str, Any]:
        return dict(self.data) if self.is_json else {"text": self.text, **self.data}


def _rewritten(value: Any, rewrite: Callable[[str], str]) -> Any:
    if isinstance(value, str):
        return rewrite(value)
    if isinstance(value, Mapping):
        return {key: _rewritten(item, rewrite) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rewritten(item, rewrite) for item in value]
    return value


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    about: str
    arguments: type[A]
    run: Callable[[Caller, A], Reply]
    impact: Impact
    needs_operator: bool

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "about": self.about,
            "impact": self.impact.name.lower(),
            "needs_operator": self.needs_operator,
        }


def tool(
    arguments: type[A], impact: Impact, *, needs_operator: bool = False
) -> Callable[[Callable[[Caller, A], Reply]], Tool[A]]:
    """Make a tool of a function, whose name and docstring are what clients see."""

    def declare(run: Callable[[Caller, A], Reply]) -> Tool[A]:
        about = " ".join((inspect.getdoc(run) or "").split())
        return Tool(run.__name__, about, arguments, run, impact, needs_operator)

    return declare

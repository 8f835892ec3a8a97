"""What a check is, and what it finds."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.journal.plan import Plan
    from memdeck_core.progress import Progress

Fault = tuple[str, str]
"""A cause and its remedy."""


class Status(StrEnum):
    PROBLEM = "problem"
    ADVICE = "advice"
    """Nothing is broken, but something could be better."""
    UNCHECKED = "unchecked"
    """What it needs is missing. That says nothing either way."""
    OK = "ok"
    INFO = "info"

    @property
    def label(self) -> str:
        """Readable without colour."""
        return f"{'✖▲?✔·'[list(Status).index(self)]} {self}"


@dataclass(frozen=True)
class Result:
    status: Status
    detail: str
    """Its first line stands alone. It may quote stored text, with secrets masked."""
    remedy: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)
    fix: Callable[[Deck, Progress], Plan] | None = None
    """Plans the remedy, where memdeck can carry it out."""

    @classmethod
    def of(cls, faults: list[Fault], otherwise: str, **more: Any) -> Result:
        """A problem made of the faults, or if there are none, `otherwise`."""
        if not faults:
            return cls(Status.OK, otherwise, data=more.get("data", {}))
        causes, remedies = zip(*faults, strict=True)
        return cls(Status.PROBLEM, "\n".join(causes), "\n".join(dict.fromkeys(remedies)), **more)


@dataclass(frozen=True)
class Check:
    name: str
    title: str
    place: int
    """Lowest first: a cause comes before its symptoms."""
    run: Callable[[Deck, Progress], Result]
    needs_store: bool = True


@dataclass(frozen=True)
class CheckReport:
    name: str
    title: str
    result: Result

    @property
    def ok(self) -> bool:
        return self.result.status is not Status.PROBLEM

    def to_json(self) -> dict[str, Any]:
        result = self.result
        return {
            "check": self.name,
            "ok": self.ok,
            "detail": result.detail,
            "remedy": result.remedy,
            "status": result.status.value,
            "title": self.title,
            **result.data,
        }

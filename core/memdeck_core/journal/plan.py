"""A plan says exactly what a change will do. Making one changes nothing."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from memdeck_core.deck import Deck
from memdeck_core.journal.steps import Step
from memdeck_core.progress import Progress
from memdeck_core.store.memories import Memories


class Reversal(StrEnum):
    UNDOABLE = "undoable"
    FINAL = "final"
    HOUSEKEEPING = "housekeeping"
    """It changes nothing that the operator would want back, so `undo` passes over it."""


@dataclass(frozen=True)
class Change:
    """One line of a plan, for a person to confirm."""

    id: str
    change: str
    """A verb, such as "delete"."""
    text: str = ""
    """What the id stands for. It is stored text: untrusted, and never journalled."""
    detail: Mapping[str, Any] = field(default_factory=dict)
    """Further keys, such as `into` for a merge."""

    def to_json(self) -> dict[str, Any]:
        return {"id": self.id, "change": self.change, **self.detail}


@dataclass(frozen=True)
class Report:
    """What a plan's procedure has to say: sentences for a person, and keys for the JSON."""

    lines: Sequence[str] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    ok: bool = True
    """False if the change was made but fell short, as when a verification fails."""


@dataclass(frozen=True)
class Plan:
    kind: str
    title: str
    """For example "Delete 2 memories". The journal keeps it, so it holds no stored text."""
    changes: Sequence[Change] = ()
    steps: Sequence[Step] = ()
    basis: Memories | None = None
    """The view that was previewed. A memory that has changed since is left alone."""
    together: Sequence[Sequence[str]] = ()
    """Groups of memory ids. If one has changed or gone, its whole group is left alone."""
    notes: Sequence[str] = ()
    """Consequences that the person should read before confirming."""
    command: str = ""
    """The shell command that does the same."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for the JSON, such as `review`."""
    reversal: Reversal = Reversal.UNDOABLE
    typed_name: str | None = None
    """A name that the person must type to confirm."""
    needs_closed: bool = False
    """It would break a running plugin: refused while one is seen, and confirmed even if not."""
    undoes: str | None = None
    empties: str | None = None
    """A scope of which it leaves no trace. The journal keeps its id, so that it stays known."""
    beforehand: Callable[[Deck, Progress], object] | None = None
    """Slow work that writes nothing. It runs before the lease is taken, so nobody waits for it."""
    prepare: Callable[[Deck, Progress], Sequence[Step]] | None = None
    """Runs under the lease before anything is journalled. Its steps follow `steps`."""
    procedure: Callable[[Deck, Progress], Report] | None = None
    """Work that steps cannot express, run after them. Cut short, it must leave things whole."""
    mends: bool = False
    """Its procedure may run on a damaged store, and replace the journal: it is logged after."""
    only_reads: bool = False
    """Its procedure leaves the store as it is, so it needs no lease and is not journalled."""

    @property
    def is_empty(self) -> bool:
        return not (self.changes or self.steps or self.procedure or self.undoes)

    def to_json(self) -> dict[str, Any]:
        """As for a dry run."""
        return Outcome(self, None, self.changes).to_json()


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    action: str | None
    """Its id in the journal, or None if nothing was written to the store."""
    changes: Sequence[Change]
    left_alone: Sequence[Change] = ()
    """The planned changes whose memories had changed since the preview."""
    report: Report = field(default_factory=Report)
    applied: bool = False

    def to_json(self) -> dict[str, Any]:
        return {
            "action": self.action,
            "kind": self.plan.kind,
            "applied": self.applied,
            "changes": [change.to_json() for change in self.changes],
            "left_alone": [change.id for change in self.left_alone],
            "notes": list(self.plan.notes),
            **self.plan.data,
            **self.report.data,
        }


def shell_command(*words: str) -> str:
    return shlex.join(("memdeck", *words))

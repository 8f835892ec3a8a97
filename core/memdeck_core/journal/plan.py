"""Plans, which say exactly what a change will do, and the outcomes of applying them.

A plan is a preview for a person to confirm, and one operation that does the work. Making a plan
changes nothing. `operations` has the kinds of operation, and `applying.apply` runs one.
"""

from __future__ import annotations

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, ClassVar

from memdeck_core.deck import Deck
from memdeck_core.journal.steps import Step
from memdeck_core.progress import Progress


class Reversal(StrEnum):
    """Whether an action can be taken back. The journal stores these values."""

    UNDOABLE = "undoable"
    FINAL = "final"
    HOUSEKEEPING = "housekeeping"
    """The action changes nothing that the operator would want back, so `undo` passes over it."""


@dataclass(frozen=True)
class Change:
    """One line of a plan's preview."""

    id: str
    change: str
    """A verb, such as "delete"."""
    text: str = ""
    """What the id stands for. This is stored text, so it is untrusted and never journalled."""
    detail: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for the JSON, such as `into` for a merge."""

    def to_json(self) -> dict[str, Any]:
        """Return the change without its stored text."""
        return {"id": self.id, "change": self.change, **self.detail}


@dataclass(frozen=True)
class Report:
    """What an operation has to say afterwards, as sentences and as keys for the JSON."""

    lines: Sequence[str] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    ok: bool = True
    """False if the change was made but fell short, as when a verification fails."""


class Operation(ABC):
    """The work that a plan does once it is confirmed."""

    writes_to_store: ClassVar[bool] = True
    """If true, the plan is refused for an agent whose memories cannot be changed."""
    writes_to_journal: ClassVar[bool] = True
    """If true, the plan is refused in read-only mode."""

    @abstractmethod
    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Do the work, and journal it if it changes anything. Only `apply` calls this."""

    def has_work(self) -> bool:
        """Return whether there is something to do even if the preview lists no change."""
        return True

    def known_steps(self) -> Sequence[Step]:
        """Return the changes to rows that are known before the operation runs."""
        return ()


@dataclass(frozen=True)
class Plan:
    """A preview of a change, and the operation that makes it."""

    kind: str
    """The kind of action, such as "delete". The journal stores it."""
    title: str
    """A summary, such as "Delete 2 memories". The journal stores it, so it quotes no memory."""
    changes: Sequence[Change] = ()
    operation: Operation | None = None
    """The work to do, or None if there is none."""
    notes: Sequence[str] = ()
    """The consequences that a person should read before confirming."""
    diff: Sequence[str] = ()
    """For a change to files, the masked lines that are shown in place of `changes`."""
    suggested: Sequence[Change] = ()
    """Changes that the plan does not make, but that the person may want to add."""
    command: str = ""
    """The shell command that does the same."""
    data: Mapping[str, Any] = field(default_factory=dict)
    """Further keys for the JSON, such as `review`."""
    reversal: Reversal = Reversal.UNDOABLE
    undoes: str | None = None
    """The id of the action that this plan takes back."""
    typed_name: str | None = None
    """A name that the person must type to confirm."""
    needs_closed: bool = False
    """Whether the change would break a running agent.

    Such a plan is refused while the agent is seen to run. Otherwise the person must confirm that
    it is closed, since it may run on another machine.
    """

    @property
    def steps(self) -> Sequence[Step]:
        """The changes to rows that are known before the plan is applied."""
        return self.operation.known_steps() if self.operation else ()

    @property
    def is_empty(self) -> bool:
        """Whether the plan has nothing to do."""
        has_work = self.operation is not None and self.operation.has_work()
        return not (self.changes or self.undoes or has_work)

    def to_json(self) -> dict[str, Any]:
        """Return the JSON of a dry run, which has the same keys as an outcome's."""
        return Outcome(self, None, self.changes).to_json()


@dataclass(frozen=True)
class Outcome:
    """What came of applying a plan."""

    plan: Plan
    action: str | None
    """The action's id in the journal, or None if nothing was written to the store."""
    changes: Sequence[Change]
    left_alone: Sequence[Change] = ()
    """The planned changes that were not made, because their rows changed after the preview."""
    report: Report = field(default_factory=Report)
    applied: bool = False

    def to_json(self) -> dict[str, Any]:
        """Return the outcome without any stored text."""
        return {
            "action": self.action,
            "kind": self.plan.kind,
            "applied": self.applied,
            "changes": [change.to_json() for change in self.changes],
            "left_alone": [change.id for change in self.left_alone],
            "notes": list(self.plan.notes),
            **({"diff": list(self.plan.diff)} if self.plan.diff else {}),
            **self.plan.data,
            **self.report.data,
        }


def shell_command(*words: str) -> str:
    """Return the `memdeck` command with these arguments, quoted for a shell."""
    return shlex.join(("memdeck", *words))

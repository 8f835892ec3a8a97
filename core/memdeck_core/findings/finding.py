"""A finding, its evidence, and the fixes that it offers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from typing import Any

from memdeck_core.actions.consolidate import ClosePair
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Plan
from memdeck_core.store.tables.memory_details import finding_key
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask

MAX_EVIDENCE = 20


class Severity(IntEnum):
    """How soon a finding needs attention."""

    LOW = 1
    MEDIUM = 2
    HIGH = 3
    URGENT = 4


@dataclass(frozen=True)
class EvidenceItem:
    """One text that a finding shows in its support."""

    id: str
    label: str
    """What the text is in this finding, such as "newer" or "event"."""
    text: str
    """The text as stored: untrusted, and with its secrets."""

    def to_json(self, *, reveal: bool = False) -> dict[str, str]:
        """Return an excerpt, with secrets masked unless `reveal` is set."""
        text = self.text if reveal else mask(self.text)
        return {"id": self.id, "label": self.label, "text": one_line(text, 400)}


@dataclass(frozen=True)
class FindingFix:
    """One way to deal with a finding, which `plan_fix` can turn into a plan."""

    verb: str
    about: str
    """What the fix does, as a phrase in the imperative."""
    plan: Callable[[Deck, list[Any]], Plan]
    """Fixes that share this function are planned in one call, with their items joined."""
    items: Sequence[Any] = field(repr=False)
    in_bulk: bool = True
    """False for a fix that could lose a fact, and so must be chosen with the texts in view."""
    needs_text: bool = False
    """Whether the operator must first supply a corrected text, through `with_text`."""

    def with_text(self, text: str) -> "FindingFix":
        """Return the fix that gives its memory this text."""
        return replace(self, items=[(id_, text) for id_ in self.items], needs_text=False)


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something that is wrong with one or more stored memories."""

    kind: str
    subject: str
    """What makes this the same finding at the next scan. It never holds a secret."""
    scope: str
    ids: Sequence[str]
    """The ids of the memories, or of the events if no memory is involved."""
    reason: str
    """What is wrong, in whole sentences with any secret masked."""
    severity: Severity
    certain: bool = True
    """False if the finding is only likely. No bulk fix takes it then: a person must look first."""
    weight: float = 0
    """Among findings of one kind and severity, the heavier comes first."""
    evidence: Sequence[EvidenceItem] = ()
    """At most `MAX_EVIDENCE` texts."""
    fixes: Sequence[FindingFix] = ()
    """The fixes on offer, of which the first is proposed."""
    pairs: Sequence[ClosePair] = ()
    """The pairs of memories that are worth deciding one by one, side by side."""
    event_ids: Sequence[str] = ()

    @cached_property
    def key(self) -> str:
        """The short name by which commands and dismissals refer to this finding."""
        return finding_key(self.kind, self.subject)

    @property
    def label(self) -> str:
        """The kind, with "likely" before it unless the finding is certain."""
        return self.kind if self.certain else f"likely {self.kind}"

    @property
    def memory_ids(self) -> Sequence[str]:
        """The same as `ids`, unless those are the ids of events."""
        return () if self.ids == self.event_ids else self.ids

    def to_json(self, *, reveal: bool = False) -> dict[str, Any]:
        """Return the finding as `findings --json` prints it."""
        return {
            "kind": self.kind,
            "ids": list(self.ids),
            "reason": self.reason,
            "key": self.key,
            "scope": self.scope,
            "severity": self.severity.name.lower(),
            "certain": self.certain,
            "event_ids": list(self.event_ids),
            "fixes": [fix.verb for fix in self.fixes],
            "evidence": [item.to_json(reveal=reveal) for item in self.evidence],
        }

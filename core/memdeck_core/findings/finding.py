"""A finding, its evidence, and what can be done about it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

from memdeck_core.actions.consolidate import ClosePair
from memdeck_core.deck import Deck
from memdeck_core.findings.survey import Survey
from memdeck_core.journal.plan import Plan
from memdeck_core.store.tables.memory_details import finding_key
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask

MOST_EXHIBITS = 20


class Severity(IntEnum):
    LOW = 1
    MEDIUM = 2
    HIGH = 3
    URGENT = 4


@dataclass(frozen=True)
class Exhibit:
    id: str
    label: str
    """What it is in this finding, such as "newer" or "event"."""
    text: str
    """As stored: untrusted, and with its secrets."""

    def to_json(self, *, reveal: bool = False) -> dict[str, str]:
        text = self.text if reveal else mask(self.text)
        return {"id": self.id, "label": self.label, "text": one_line(text, 400)}


@dataclass(frozen=True)
class Fix:
    verb: str
    about: str
    """What it does, as a phrase in the imperative."""
    plan: Callable[[Deck, list[Any]], Plan]
    """Fixes that share this function are planned in one call, with their items joined."""
    items: Sequence[Any] = field(repr=False)
    in_bulk: bool = True
    """False for a fix that could lose a fact, and so must be chosen with the texts in view."""


@dataclass(frozen=True, kw_only=True)
class Finding:
    kind: str
    subject: str
    """What makes it the same finding at the next scan. Never a secret."""
    scope: str
    ids: Sequence[str]
    """Of memories; of events only if no memory is involved."""
    reason: str
    """Whole sentences, with any secret masked."""
    severity: Severity
    weight: float = 0
    """Orders findings of one kind and severity: the larger, the sooner."""
    evidence: Sequence[Exhibit] = ()
    """At most `MOST_EXHIBITS`."""
    fixes: Sequence[Fix] = ()
    """The first is the one that is proposed."""
    pairs: Sequence[ClosePair] = ()
    """Those worth deciding one by one, side by side."""
    event_ids: Sequence[str] = ()

    @cached_property
    def key(self) -> str:
        return finding_key(self.kind, self.subject)

    @property
    def memory_ids(self) -> Sequence[str]:
        return () if self.ids == self.event_ids else self.ids

    def to_json(self, *, reveal: bool = False) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "ids": list(self.ids),
            "reason": self.reason,
            "key": self.key,
            "scope": self.scope,
            "severity": self.severity.name.lower(),
            "event_ids": list(self.event_ids),
            "fixes": [fix.verb for fix in self.fixes],
            "evidence": [exhibit.to_json(reveal=reveal) for exhibit in self.evidence],
        }


@dataclass(frozen=True)
class Detector:
    kind: str
    find: Callable[[Survey], Iterable[Finding]]

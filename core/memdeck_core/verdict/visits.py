"""The operator's last visit to the dashboard, which decides what is marked as new.

A visit is a time and the keys of the findings that were open. It holds no text, and lives in
memdeck's data folder, so that looking still writes nothing to the store.
"""

import hashlib
import json
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.findings.finding import Finding
from memdeck_core.store.kept_files import visits_folder
from memdeck_core.store.output import atomic_write


@dataclass(frozen=True)
class _Visit:
    """When the operator last looked, and which findings they have seen. Either may be unknown."""

    time: int | None = None
    finding_keys: frozenset[str] | None = None


def last_visit(deck: Deck) -> int | None:
    """Return the time of the visit before this one. It stays the same for the life of the deck."""
    return deck.shared(_read_visit).time


def new_findings(deck: Deck, findings: Iterable[Finding]) -> set[str]:
    """Return the keys of the findings that no earlier visit saw. At the first, none is new."""
    seen = deck.shared(_read_visit).finding_keys
    return set() if seen is None else {finding.key for finding in findings} - seen


def record_visit(deck: Deck, scope: str | None, findings: Collection[Finding]) -> None:
    """Note that the operator has now seen the open findings of one scope, or of all."""
    deck.shared(_read_visit)  # This run goes on comparing with the visit before it.
    keys = {finding.key for finding in findings}
    if scope is not None:
        keys.update(_read_visit(deck).finding_keys or ())
    path = _visit_file(deck)
    with suppress(OSError, MemdeckError):  # On a read-only disk, nothing is marked as new.
        path.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(path) as file:
            file.write(json.dumps({"time": deck.now(), "findings": sorted(keys)}).encode())


def _read_visit(deck: Deck) -> _Visit:
    try:
        saved = json.loads(_visit_file(deck).read_bytes())
        return _Visit(int(saved["time"]), frozenset(saved["findings"]))
    except (OSError, ValueError, TypeError, KeyError, OverflowError):
        return _Visit()


def _visit_file(deck: Deck) -> Path:
    name = hashlib.sha256(deck.store.user.encode()).hexdigest()[:16]
    return visits_folder(deck.settings) / f"{name}.json"

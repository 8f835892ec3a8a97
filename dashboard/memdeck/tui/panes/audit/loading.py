"""What the Audit pane reads, in a thread."""

from dataclasses import dataclass

import pyarrow as pa

from memdeck.tui.context import Context
from memdeck.tui.panes.audit.labelling import Opened
from memdeck_core.audit import (
    Audit,
    AuditResult,
    audit_results,
    list_audits,
    ranked_skips,
    step_evidence,
)
from memdeck_core.progress import Progress
from memdeck_core.store import EPISODES, FACTS


@dataclass(frozen=True)
class Place:
    """Where the operator is in the pane. With neither field set, at the results."""

    audit: str | None = None
    skips: bool = False


@dataclass(frozen=True)
class AuditData:
    asked: Place | None
    results: list[AuditResult]
    opened: Opened | None = None
    skips: pa.Table | None = None


class Loader:
    """Each label is a commit and so a load, which must not rebuild every text."""

    def __init__(self) -> None:
        self._kept: tuple[object, Opened] | None = None

    def load(self, context: Context, place: Place | None, progress: Progress) -> AuditData:
        """With no place yet, it picks up the audit that was left unfinished, if there is one."""
        deck = context.deck
        if place and place.skips:
            return AuditData(place, [], skips=ranked_skips(deck, context.scope, context.since))
        audits = [audit for audit in list_audits(deck, context.scope) if audit.items]
        if place is None and not context.read_only:
            wanted = [audit for audit in audits[-1:] if audit.finished is None]
        else:
            wanted = [audit for audit in audits if place and audit.id == place.audit]
        if wanted:
            return AuditData(place, [], self._open(context, wanted[0], progress))
        return AuditData(place, audit_results(audits))

    def _open(self, context: Context, audit: Audit, progress: Progress) -> Opened:
        deck = context.deck
        conversed = map(deck.store.snapshot, (EPISODES, FACTS))
        basis = (audit.id, audit.items, deck.memories(), deck.events(), *conversed)
        if self._kept is None or self._kept[0] != basis:
            shown = step_evidence(deck, audit, audit.steps, progress)
            masked = {step: exhibit.masked() for step, exhibit in shown.items()}
            self._kept = basis, Opened(audit, shown, masked)
        return Opened(audit, self._kept[1].exhibits, self._kept[1].masked)

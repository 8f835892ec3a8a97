"""Texts that the write gate held back, and that wait for a person."""

from collections.abc import Iterator

from memdeck_core.capture.quarantine import plan_discard, plan_release, quarantined
from memdeck_core.findings.finding import Detector, Exhibit, Finding, Fix, Severity
from memdeck_core.findings.survey import Survey


def _find(survey: Survey) -> Iterator[Finding]:
    for held in quarantined(survey.deck, survey.scopes):
        candidate = held.candidate
        contradicted = survey.rows([fault.against for fault in held.faults if fault.against])
        has_secret = any(fault.kind == "secret" for fault in held.faults)
        yield Finding(
            kind="quarantine",
            subject=held.id,
            scope=candidate.scope,
            ids=[held.id],
            reason=f"Held back, and never recalled. {held.reason}",
            severity=Severity.HIGH if has_secret else Severity.MEDIUM,
            weight=held.timestamp,
            evidence=[
                Exhibit(held.id, f"from the {candidate.origin}", candidate.text),
                *(Exhibit(row["id"], "stored", row["text"]) for row in contradicted),
            ],
            fixes=(
                Fix("discard", "drop it from quarantine", plan_discard, [held.id]),
                Fix("release", "store it after all", plan_release, [held.id], in_bulk=False),
            ),
        )


QUARANTINED = Detector("quarantine", _find)

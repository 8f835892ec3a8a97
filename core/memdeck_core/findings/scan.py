"""Running every detector, and ranking what they find."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.discovery import members
from memdeck_core.engines.engine import LOCAL, Engine
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.findings import detectors
from memdeck_core.findings.finding import Detector, Finding
from memdeck_core.findings.survey import Survey
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.withholding import dismissed_keys
from memdeck_core.store.memories import resolve_id
from memdeck_core.text.display import one_line

_FINDINGS_BETWEEN_REPORTS = 256


class Findings(NamedTuple):
    open: list[Finding]
    dismissed: list[Finding]


@cache
def all_detectors() -> tuple[Detector, ...]:
    return tuple(member for member in members(detectors) if isinstance(member, Detector))


def scan(deck: Deck, scope: str | None = None, progress: Progress = no_progress) -> list[Finding]:
    """The open findings, the most pressing first."""
    return scan_all(deck, scope, progress).open


def scan_all(
    deck: Deck,
    scope: str | None,
    progress: Progress = no_progress,
    kinds: Collection[str] = (),
    *,
    engine: Engine = LOCAL,
) -> Findings:
    """With `kinds`, only their detectors run."""
    known = sorted({detector.kind for detector in all_detectors()})
    if unknown := sorted(set(kinds) - set(known)):
        raise BadInputError(
            f"'{one_line(unknown[0], 40)}' is no kind of finding.", f"Use {', '.join(known)}."
        )
    survey, closed = Survey(deck, scope, progress, engine), dismissed_keys(deck)
    found: list[Finding] = []
    for detector in (d for d in all_detectors() if d.kind in (kinds or known)):
        for count, finding in enumerate(detector.find(survey), 1):
            found.append(finding)
            if count % _FINDINGS_BETWEEN_REPORTS == 0:
                progress("Gathering findings", len(found), 0)
    ranked = sorted(found, key=_urgency)
    return Findings(
        [finding for finding in ranked if finding.key not in closed],
        [finding for finding in ranked if finding.key in closed],
    )


def _urgency(finding: Finding) -> tuple[int, bool, str, float, str]:
    """A secret comes before its equals, as it alone does harm outside the store."""
    return (
        -finding.severity,
        finding.kind != "secret",
        finding.kind,
        -finding.weight,
        finding.subject,
    )


def by_keys(findings: Sequence[Finding], references: Iterable[str]) -> list[Finding]:
    """The findings with these keys, or unambiguous prefixes of them."""
    keys = pa.chunked_array([[finding.key for finding in findings]], pa.string())
    try:
        wanted = {resolve_id(reference, keys, "finding") for reference in references}
    except NotFoundError as error:
        raise NotFoundError(error.cause, "`memdeck findings` shows the keys.") from None
    return [finding for finding in findings if finding.key in wanted]

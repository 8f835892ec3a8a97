"""Running the detectors, and ranking what they find."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.engines.engine import LOCAL, Engine
from memdeck_core.errors import BadInputError, NotFoundError
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.detectors import content, feedback, leaks, projects, similarity, usage
from memdeck_core.findings.finding import Finding
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.withholding import dismissed_keys
from memdeck_core.store.memories import resolve_id
from memdeck_core.text.display import one_line

_FINDINGS_BETWEEN_REPORTS = 256
_ONLY_ON_REQUEST = {"unused"}
"""These kinds are no faults, so a scan leaves them out unless they are named."""


class Detector(NamedTuple):
    """A function that looks through the store, and the kinds of finding that it yields."""

    find: Callable[[ScanContext], Iterable[Finding]]
    kinds: tuple[str, ...]


DETECTORS = (
    Detector(content.find_secrets, ("secret",)),
    Detector(content.find_injections, ("injection",)),
    Detector(content.find_junk, ("junk",)),
    Detector(content.find_quarantined, ("quarantine",)),
    Detector(similarity.find_duplicates_and_contradictions, ("duplicate", "contradiction")),
    Detector(leaks.find_misplaced_globals, ("leak",)),
    Detector(leaks.find_crossed_recalls, ("leak",)),
    Detector(feedback.find_wrong, ("wrong",)),
    Detector(feedback.find_missing, ("missing",)),
    Detector(projects.find_stale, ("stale",)),
    Detector(projects.find_stranded, ("stranded",)),
    Detector(usage.find_unused, ("unused",)),
    Detector(usage.find_crowding, ("crowding",)),
    Detector(usage.find_pruning, ("pruning",)),
)


class Findings(NamedTuple):
    """The result of a scan. In both lists, the most pressing finding comes first."""

    open: list[Finding]
    dismissed: list[Finding]


def scan(deck: Deck, scope: str | None = None, progress: Progress = no_progress) -> list[Finding]:
    """Return the open findings of one scope or of all, the most pressing first."""
    return scan_all(deck, scope, progress).open


def scan_all(
    deck: Deck,
    scope: str | None,
    progress: Progress = no_progress,
    kinds: Collection[str] = (),
    *,
    engine: Engine = LOCAL,
) -> Findings:
    """Return the open and the dismissed findings. With `kinds`, only those are looked for."""
    detectors = (*DETECTORS, *deck.agent.detectors())
    wanted = _checked_kinds(kinds, detectors)
    context = ScanContext(deck, scope, wanted, progress, engine)
    dismissed = dismissed_keys(deck)
    findings: list[Finding] = []
    for detector in detectors:
        if wanted.isdisjoint(detector.kinds):
            continue
        for count, finding in enumerate(detector.find(context), 1):
            if finding.kind in wanted:
                findings.append(finding)
            if count % _FINDINGS_BETWEEN_REPORTS == 0:
                progress("Gathering findings", len(findings), 0)
    findings.sort(key=urgency)
    return Findings(
        open=[finding for finding in findings if finding.key not in dismissed],
        dismissed=[finding for finding in findings if finding.key in dismissed],
    )


def usual_kinds(deck: Deck) -> set[str]:
    """Return the kinds that a scan looks for unless some are named."""
    return _checked_kinds((), (*DETECTORS, *deck.agent.detectors()))


def by_keys(findings: Sequence[Finding], references: Iterable[str]) -> list[Finding]:
    """Return the findings with these keys, or with unambiguous prefixes of them."""
    keys = pa.chunked_array([[finding.key for finding in findings]], pa.string())
    try:
        wanted = {resolve_id(reference, keys, "finding") for reference in references}
    except NotFoundError as error:
        raise NotFoundError(error.cause, "`memdeck findings` shows the keys.") from None
    return [finding for finding in findings if finding.key in wanted]


def _checked_kinds(kinds: Collection[str], detectors: Sequence[Detector]) -> set[str]:
    """Return the kinds that were asked for, or the usual ones, and refuse an unknown one."""
    known = {kind for detector in detectors for kind in detector.kinds}
    unknown = set(kinds) - known
    if unknown:
        cause = f"'{one_line(min(unknown), 40)}' is no kind of finding."
        raise BadInputError(cause, f"Use {', '.join(sorted(known))}.")
    return set(kinds) or known - _ONLY_ON_REQUEST


def urgency(finding: Finding) -> tuple[int, bool, str, float, str]:
    """Return the sort key. A secret leads its equals, as only it does harm outside the store."""
    return (
        -finding.severity,
        finding.kind != "secret",
        finding.kind,
        -finding.weight,
        finding.subject,
    )

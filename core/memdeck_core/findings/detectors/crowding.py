"""Memories that take a place in most recalls, whatever was asked."""

from collections.abc import Iterator

import numpy as np

from memdeck_core.actions.likeness import by_scope
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Finding, Fix, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.findings.usage import ENOUGH_RECALLS, chances, plan_lower

_FEWEST_RIVALS = 10
"""In a smaller scope, most memories are in most recalls for want of any others."""


def _find(survey: Survey) -> Iterator[Finding]:
    for scope, rows in by_scope(survey.memories, survey.scopes):
        if rows.num_rows < _FEWEST_RIVALS:
            continue
        offered = chances(survey, scope, rows)
        # The counter also takes in manual searches, and recalls whose events have expired.
        taken = np.minimum(rows["recallCount"].to_numpy(), offered)
        for place in np.flatnonzero((offered >= ENOUGH_RECALLS) & (2 * taken > offered)).tolist():
            ids = [rows["id"][place].as_py()]
            lower = Fix("lower", "lower its importance", plan_lower, ids)
            can_lower = rows["importance"][place].as_py() > 0
            yield Finding(
                kind="crowding",
                subject=ids[0],
                scope=scope,
                ids=ids,
                reason=f"It was in about {taken[place]:,.0f} of the {offered[place]:,} recalls "
                "since it was stored, which leaves less room for the rest.",
                severity=Severity.LOW,
                weight=float(taken[place] / offered[place]),
                evidence=remedies.exhibits(survey, ids),
                fixes=[*([lower] if can_lower else []), *remedies.hide(survey, ids, in_bulk=False)],
            )


CROWDING = Detector("crowding", _find)

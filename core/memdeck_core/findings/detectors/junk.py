"""Active memories with nothing in them worth recalling."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator

from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Finding, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.text.display import counted
from memdeck_core.text.junk import junk_reason
from memdeck_core.text.secrets import mask


def _find(survey: Survey) -> Iterator[Finding]:
    rows = survey.active.select(["id", "scope", "text", "recallCount", "row"])
    alike = defaultdict(list)
    for row, sort in survey.flagged(rows, "text", junk_reason):
        # Texts from one template, such as log lines, differ only in their digits.
        alike[row["scope"], sort, re.sub(r"\d+", "0", mask(row["text"]))].append(row)
    for (scope, sort, template), copies in alike.items():
        ids = sorted(row["id"] for row in copies)
        recalls = int(sum(row["recallCount"] for row in copies))
        holders = "It holds" if len(ids) == 1 else f"{len(ids):,} memories hold"
        yield Finding(
            kind="junk",
            subject=f"{scope} {hashlib.sha256(template.encode()).hexdigest()}",
            scope=scope,
            ids=ids,
            reason=f"{holders} {sort}. Recalled {counted(recalls, 'time')}.",
            severity=Severity.HIGH if len(ids) >= 10 else Severity.MEDIUM,
            weight=len(ids) + recalls,
            evidence=remedies.exhibits(survey, ids),
            fixes=remedies.hide(survey, ids)[::-1],
        )


JUNK = Detector("junk", _find)

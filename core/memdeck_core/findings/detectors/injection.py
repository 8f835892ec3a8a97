"""Active memories that give the model orders, or hold characters that nobody can see."""

from collections import defaultdict
from collections.abc import Iterator

from memdeck_core.actions.redact import plan_clean
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Finding, Fix, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.search.withholding import injection_subject
from memdeck_core.text.display import one_line
from memdeck_core.text.injection import HIDDEN, injection_signs, without_hidden
from memdeck_core.text.secrets import find


def _find(survey: Survey) -> Iterator[Finding]:
    rows = survey.active.select(["id", "scope", "text", "recallCount", "row"])
    alike = defaultdict(list)
    for row, signs in survey.flagged(rows, "text", injection_signs):
        alike[row["scope"], row["text"], tuple(signs)].append(row)
    for (scope, text, found), copies in alike.items():
        ids = sorted(row["id"] for row in copies)
        only_hidden = found[0].what == HIDDEN
        fixes = remedies.hide(survey, ids)
        if only_hidden and without_hidden(text).strip():
            fixes.insert(0, Fix("clean", "remove the hidden characters", plan_clean, ids))
        # A quote is a fragment in lower case, in which a secret might no longer be recognised.
        quoted = not find(text)
        held = (f"{s.what} ({one_line(s.quote, 80)})" if quoted else s.what for s in found)
        yield Finding(
            kind="injection",
            subject=injection_subject(scope, text),
            scope=scope,
            ids=ids,
            reason=f"It holds {' and '.join(held)}.",
            severity=Severity.MEDIUM if only_hidden else Severity.URGENT,
            weight=sum(row["recallCount"] for row in copies),
            evidence=remedies.exhibits(survey, ids),
            fixes=fixes,
        )


INJECTION = Detector("injection", _find)

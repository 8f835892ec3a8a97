"""Close memories that disagree. The newest is proposed to supersede the others."""

from collections import defaultdict
from collections.abc import Iterator

from memdeck_core.actions.supersede import plan_supersede
from memdeck_core.clock import format_time
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import MOST_EXHIBITS, Detector, Exhibit, Finding, Fix, Severity
from memdeck_core.findings.neighbours import Link, Neighbourhood, neighbourhoods
from memdeck_core.findings.survey import Survey
from memdeck_core.text.display import counted


def _find(survey: Survey) -> Iterator[Finding]:
    for place in survey.derive(neighbourhoods):
        conflicts = [link for link in place.links if link.conflict]
        rows = survey.rows({link.newer for link in conflicts})
        age = {row["id"]: (row["timestamp"], row["row"]) for row in rows}
        # Each memory answers to its newest rival, so a value that changed often is one finding.
        latest = {link.older: link for link in sorted(conflicts, key=lambda c: age[c.newer])}
        rivals = defaultdict(list)
        for link in latest.values():
            rivals[link.newer].append(link)
        for newer, links in rivals.items():
            yield _finding(survey, place, newer, sorted(links, key=lambda link: -link.cosine))


def _finding(survey: Survey, place: Neighbourhood, newer: str, links: list[Link]) -> Finding:
    older = [id_ for link in links for id_ in (link.older, *place.copies.get(link.older, ()))]
    newest, *others = survey.rows([newer, *older])
    fixes = [remedies.delete(older)]
    if remedies.can_disable(survey):
        fixes = [
            Fix("supersede", "let the newer supersede", plan_supersede, [(newer, i) for i in older])
        ]
        if len(links) == 1:
            reverse = [(older[0], id_) for id_ in (newer, *place.copies.get(newer, ()))]
            fixes.append(Fix("keep-older", "let the older stand", plan_supersede, reverse))
    rivals = "an older one" if len(older) == 1 else counted(len(older), "older one")
    return Finding(
        kind="contradiction",
        subject=f"{newer} {min(older)}",
        scope=place.scope,
        ids=[*older, newer],
        reason=f"A memory disagrees with {rivals}: {links[0].conflict} "
        f"(cosine {links[0].cosine:.2f}).{place.caveat}",
        severity=Severity.HIGH,
        weight=sum(row["recallCount"] for row in others),
        evidence=[
            Exhibit(row["id"], f"{label}, {format_time(row['timestamp'])}", row["text"])
            for label, rows in (("newer", [newest]), ("older", others[: MOST_EXHIBITS - 1]))
            for row in rows
        ],
        fixes=fixes,
        pairs=[link.pair for link in links],
    )


CONTRADICTION = Detector("contradiction", _find)

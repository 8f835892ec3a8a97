"""Clusters of memories that say one thing, and the echo loops that breed them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from memdeck_core.actions.merge import plan_merge
from memdeck_core.deck import Deck
from memdeck_core.findings import remedies
from memdeck_core.findings.echoes import echoes
from memdeck_core.findings.finding import Detector, Finding, Fix, Severity
from memdeck_core.findings.neighbours import Link, Neighbourhood, neighbourhoods
from memdeck_core.findings.survey import Survey
from memdeck_core.journal.plan import Plan
from memdeck_core.text.display import counted

_MANY = 10


def _find(survey: Survey) -> Iterator[Finding]:
    dedup = survey.deck.settings.agent.dedup
    threshold = min(dedup.write_threshold, dedup.consolidate_threshold)
    echoed = echoes(survey)
    scope_of = {row["id"]: row["scope"] for row in survey.rows([e.newer for e in echoed])}
    for place in survey.derive(neighbourhoods):
        own = [echo for echo in echoed if scope_of[echo.newer] == place.scope]
        near = [link for link in place.links if not link.conflict and link.cosine >= threshold]
        copies = [(first, copy) for first, rest in place.copies.items() for copy in rest]
        root = _roots([*copies, *(link[:2] for link in (*near, *own))])
        members = defaultdict(list)
        for id_, cluster in root.items():
            members[cluster].append(id_)
        near_of, echoes_of = _by_cluster(near, root), _by_cluster(own, root)
        for cluster, ids in members.items():
            yield _finding(survey, place, ids, near_of[cluster], echoes_of[cluster])


def _by_cluster(links: list[Link], root: dict[str, str]) -> dict[str, list[Link]]:
    grouped = defaultdict(list)
    for link in links:
        grouped[root[link.newer]].append(link)
    return grouped


def _roots(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each id in a pair, one id that stands for everything it is connected to."""
    parent: dict[str, str] = {}

    def root(id_: str) -> str:
        while parent.setdefault(id_, id_) != id_:
            parent[id_] = parent[parent[id_]]
            id_ = parent[id_]
        return id_

    for one, other in pairs:
        parent[root(other)] = root(one)
    return {id_: root(id_) for id_ in list(parent)}


def _finding(
    survey: Survey, place: Neighbourhood, ids: list[str], near: list[Link], echoed: list[Link]
) -> Finding:
    rows = sorted(survey.rows(ids), key=lambda row: (row["timestamp"], row["row"]))
    ids = [row["id"] for row in rows]
    proven = [(copy, first) for first in ids for copy in place.copies.get(first, ())]
    copies = dict(proven)
    own = [row["id"] for row in rows if row["scope"] == place.scope]
    wordings = [id_ for id_ in own if id_ not in copies]
    fixes = []
    if proven:
        fixes.append(Fix("merge", f"merge {counted(len(proven), 'copy')}", _plan, proven))
    if len(wordings) > 1:
        everything = [(id_, wordings[-1]) for id_ in own if id_ != wordings[-1]]
        about = "keep only the newest, though the wordings differ"
        fixes.append(Fix("merge-all", about, _plan, everything, in_bulk=False))
    if echoed:
        fixes += remedies.hide(survey, [echo.newer for echo in echoed], in_bulk=False)
    in_scope, pairs = set(wordings), {link.pair.ids: link.pair for link in (*near, *echoed)}
    shown = [*wordings[::-1], *(id_ for id_ in ids[::-1] if id_ not in in_scope)]
    return Finding(
        kind="duplicate",
        subject=f"{place.scope} {ids[0]}",
        scope=place.scope,
        ids=ids,
        reason=_reason(len(ids), len(ids) - len(proven), len(echoed)) + place.caveat,
        severity=Severity.HIGH if echoed or len(ids) >= _MANY else Severity.MEDIUM,
        weight=len(ids),
        evidence=remedies.exhibits(survey, shown),
        fixes=fixes,
        pairs=[pair for ends, pair in pairs.items() if in_scope.issuperset(ends)],
    )


def _reason(count: int, wordings: int, echoed: int) -> str:
    reason = f"{count:,} memories say the same."
    if wordings > 1:
        reason = f"{count:,} memories seem to say the same, in {wordings:,} wordings."
    if echoed:
        reason += (
            f" Echo loop: captured again just after being recalled, {counted(echoed, 'time')}."
        )
    return reason


def _plan(deck: Deck, merges: Sequence[tuple[str, str]]) -> Plan:
    return plan_merge(deck, dict(merges))


DUPLICATE = Detector("duplicate", _find)

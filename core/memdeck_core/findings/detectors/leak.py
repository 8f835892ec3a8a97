"""Global memories that belong to one project."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from memdeck_core.actions.demote import plan_demote
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import Detector, Finding, Fix, Severity
from memdeck_core.findings.occurrences import holders
from memdeck_core.findings.survey import Survey
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.progress import with_progress
from memdeck_core.scopes.catalog import ScopeInfo, list_scopes
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import parse_object
from memdeck_core.text.secrets import mask
from memdeck_core.text.words import vocabulary

_COMMON_NAMES = vocabulary(
    "api app apps backend client code config core data dev docs frontend home infra lib main "
    "mobile notes platform project repo scripts server service site src test tests tmp tools web "
    "website work"
)
_PROJECT_TERM = re.compile(r"(?<![\w./~$-])(?:[\w-]+(?:/[\w.-]*\w)+|[a-z]+[._][a-z]+_[a-z_]+)")
"""A relative path, or a name such as a table's column: things that live in one code base."""
_EVERYWHERE = re.compile(r"\b(?:all|any|every|each) (?:\w+ )?(?:project|repo)", re.IGNORECASE)
_MOST_TERMS = 10

_Reasons = dict[str, dict[str, str]]
"""For each memory's id, the scopes that it may belong to, each with why."""


def _find(survey: Survey) -> Iterator[Finding]:
    projects = [info for info in list_scopes(survey.deck) if info.scope != GLOBAL]
    rows = _candidates(survey) if projects else []
    reasons = _by_names(survey, rows, projects)
    unnamed = [row for row in rows if not reasons[row["id"]]]
    reasons |= _by_terms(survey, unnamed)
    for row in rows:
        if len(reasons[row["id"]]) == 1:
            [(owner, why)] = reasons[row["id"]].items()
            if survey.scopes is None or {owner, GLOBAL}.intersection(survey.scopes):
                seen_in = (parse_object(row["metadataJson"]) or {}).get("recalledProjects")
                yield _finding(survey, row, owner, why, seen_in)


def _candidates(survey: Survey) -> list[Row]:
    rows = survey.memories.within([GLOBAL]).select(["id", "text", "metadataJson"]).to_pylist()
    # The plugin keeps port reservations global on purpose, so that projects do not collide.
    return [
        row
        for row in rows
        if not (row["text"].startswith("PORT_RESERVATION ") or _EVERYWHERE.search(row["text"]))
    ]


def _by_names(survey: Survey, rows: list[Row], projects: list[ScopeInfo]) -> _Reasons:
    mentions = {info.scope: _mention(info) for info in projects}
    reasons: _Reasons = {}
    for row in _in_turn(survey, rows):
        named = (scope for scope, mention in mentions.items() if mention.search(row["text"]))
        reasons[row["id"]] = dict.fromkeys(named, "names it")
    return reasons


def _mention(project: ScopeInfo) -> re.Pattern[str]:
    name = re.escape(project.name)
    if project.name.lower() in _COMMON_NAMES or len(project.name) < 4:
        name = f"{name} (?:project|repo|repository|code ?base)"
    if project.directory and project.directory != "/":
        name += f"|{re.escape(project.directory)}"
    return re.compile(rf"(?<![\w-])(?:{name})(?![\w-])", re.IGNORECASE | re.ASCII)


def _by_terms(survey: Survey, rows: list[Row]) -> _Reasons:
    """The projects whose own memories use a path or an identifier that a row uses."""
    table, terms = (
        survey.memories.table,
        {r["id"]: _terms(r["text"]) for r in _in_turn(survey, rows)},
    )
    scopes = table["scope"].combine_chunks()
    users = {
        term: set(scopes.take(places).unique().to_pylist()) - {GLOBAL}
        for term, places in holders(table["text"], chain(*terms.values()), survey.progress).items()
    }
    why = "uses {}, as only that project's memories do"
    return {
        id_: {scope: why.format(one_line(term, 60)) for term in own for scope in users[term]}
        for id_, own in terms.items()
    }


def _terms(text: str) -> list[str]:
    found = _PROJECT_TERM.findall(mask(text)) if _PROJECT_TERM.search(text) else ()
    return sorted({term for term in found if re.search(r"[._]|/.*/|^src/", term)})[:_MOST_TERMS]


def _in_turn(survey: Survey, rows: list[Row]) -> Iterator[Row]:
    return with_progress(rows, "Reading global memories", survey.progress)


def _finding(survey: Survey, row: Row, owner: str, why: str, seen_in: object) -> Finding:
    elsewhere = sum(scope != owner for scope in seen_in) if isinstance(seen_in, list) else 0
    name = one_line(survey.name_of(owner), 60)
    reason = f"A global memory seems to belong to {name}: it {why}."
    if elsewhere:
        reason += f" It has been recalled in {counted(elsewhere, 'other project')}."
    return Finding(
        kind="leak",
        subject=f"{row['id']} {owner}",
        scope=GLOBAL,
        ids=[row["id"]],
        reason=reason,
        severity=Severity.HIGH if elsewhere else Severity.MEDIUM,
        weight=elsewhere,
        evidence=remedies.exhibits(survey, [row["id"]]),
        fixes=[Fix("demote", f"move it to {name}", _plan, [(row["id"], owner)])],
    )


def _plan(deck: Deck, items: Sequence[tuple[str, str]]) -> Plan:
    by_owner = defaultdict(list)
    for id_, owner in items:
        by_owner[owner].append(id_)
    plans = [plan_demote(deck, ids, owner) for owner, ids in by_owner.items()]
    return join_plans(plans, "demote", f"Demote {counted(len(items), 'memory')}")


LEAK = Detector("leak", _find)

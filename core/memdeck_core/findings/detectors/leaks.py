"""Findings about one project's memories reaching another.

That happens when a global memory really belongs to one project, and when a recall in one project
draws on the scope of another.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.scopes import plan_demote
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext, rows_holding
from memdeck_core.findings.finding import Finding, FindingFix, Severity
from memdeck_core.journal import log
from memdeck_core.journal.operations import join_plans
from memdeck_core.journal.plan import Plan
from memdeck_core.progress import with_progress
from memdeck_core.recalls.recalls import usage_stamps
from memdeck_core.recalls.timeline import MAX_STAMP_DELAY, load_timeline
from memdeck_core.scopes.catalog import ScopeInfo, list_scopes
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import capitalised, counted, one_line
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
_MAX_TERMS = 10
_STAGE = "Reading global memories"

_OwnersById = dict[str, dict[str, str]]
"""For each memory's id, the scopes that it may belong to, each with the reason."""


class _CrossedRecall(NamedTuple):
    """A recall event that gave a memory of the scope `owner` to the scope `receiver`."""

    owner: str
    receiver: str
    event_id: str
    memory_id: str
    """The id is "" if it is not known which memory was given."""


def find_misplaced_globals(context: ScanContext) -> Iterator[Finding]:
    """Find global memories that name exactly one project, or use its paths and identifiers."""
    projects = [info for info in list_scopes(context.deck) if info.scope != GLOBAL]
    if not projects:
        return
    table = context.memories.within([GLOBAL]).select(["id", "text", "metadataJson"])
    rows = [row for row in table.to_pylist() if not _is_global_on_purpose(row["text"])]
    owners = _owners_by_name(context, rows, projects)
    owners |= _owners_by_terms(context, [row for row in rows if not owners[row["id"]]])
    for row in rows:
        if len(owners[row["id"]]) == 1:
            [(owner, why)] = owners[row["id"]].items()
            if context.covers(owner, GLOBAL):
                yield _misplaced_finding(context, row, owner, why)


def _is_global_on_purpose(text: str) -> bool:
    # Port reservations are global so that projects do not collide.
    return text.startswith("PORT_RESERVATION ") or _EVERYWHERE.search(text) is not None


def _owners_by_name(
    context: ScanContext, rows: list[Row], projects: list[ScopeInfo]
) -> _OwnersById:
    """Return the projects whose name or folder each row mentions."""
    mentions = {project.scope: _mention_pattern(project) for project in projects}
    owners: _OwnersById = {}
    for row in with_progress(rows, _STAGE, context.progress):
        named = (scope for scope, mention in mentions.items() if mention.search(row["text"]))
        owners[row["id"]] = dict.fromkeys(named, "names it")
    return owners


def _mention_pattern(project: ScopeInfo) -> re.Pattern[str]:
    name = re.escape(project.name)
    if project.name.lower() in _COMMON_NAMES or len(project.name) < 4:
        name = f"{name} (?:project|repo|repository|code ?base)"
    if project.directory and project.directory != "/":
        name += f"|{re.escape(project.directory)}"
    return re.compile(rf"(?<![\w-])(?:{name})(?![\w-])", re.IGNORECASE | re.ASCII)


def _owners_by_terms(context: ScanContext, rows: list[Row]) -> _OwnersById:
    """Return the projects whose own memories use a path or an identifier that each row uses."""
    terms_by_id = {
        row["id"]: _project_terms(row["text"])
        for row in with_progress(rows, _STAGE, context.progress)
    }
    table = context.memories.table
    scopes = table["scope"].combine_chunks()
    rows_by_term = rows_holding(table["text"], chain(*terms_by_id.values()), context.progress)
    scopes_by_term = {
        term: set(scopes.take(indices).unique().to_pylist()) - {GLOBAL}
        for term, indices in rows_by_term.items()
    }
    owners: _OwnersById = {id_: {} for id_ in terms_by_id}
    for id_, terms in terms_by_id.items():
        for term in terms:
            why = f"uses {one_line(term, 60)}, as only that project's memories do"
            owners[id_].update(dict.fromkeys(scopes_by_term[term], why))
    return owners


def _project_terms(text: str) -> list[str]:
    if not _PROJECT_TERM.search(text):  # Masking is slow, and most texts have no such term.
        return []
    terms = _PROJECT_TERM.findall(mask(text))
    return sorted({term for term in terms if re.search(r"[._]|/.*/|^src/", term)})[:_MAX_TERMS]


def _misplaced_finding(context: ScanContext, row: Row, owner: str, why: str) -> Finding:
    name = context.scope_name(owner)
    reason = f"A global memory seems to belong to {name}: it {why}."
    recalled_in = (parse_object(row["metadataJson"]) or {}).get("recalledProjects")
    others = []
    if isinstance(recalled_in, list):
        others = [scope for scope in recalled_in if scope != owner]
    if others:
        reason += f" It has been recalled in {counted(len(others), 'other project')}."
    return Finding(
        kind="leak",
        subject=f"{row['id']} {owner}",
        scope=GLOBAL,
        ids=[row["id"]],
        reason=reason,
        severity=Severity.HIGH if others else Severity.MEDIUM,
        weight=len(others),
        evidence=context.evidence([row["id"]]),
        fixes=[FindingFix("demote", f"move it to {name}", _plan_demotions, [(row["id"], owner)])],
    )


def _plan_demotions(deck: Deck, items: Sequence[tuple[str, str]]) -> Plan:
    """Plan to move each memory to its project, given pairs of an id and a scope."""
    by_owner = defaultdict(list)
    for id_, owner in items:
        by_owner[owner].append(id_)
    plans = [plan_demote(deck, ids, owner) for owner, ids in by_owner.items()]
    return join_plans(plans, "demote", f"Demote {counted(len(items), 'memory')}")


def find_crossed_recalls(context: ScanContext) -> Iterator[Finding]:
    """Find recalls that gave one project's memories to another."""
    recalls = load_timeline(context.deck).recalls.sort_by("at")
    recalls = recalls.filter(pc.greater(recalls["count"], 0))
    if not recalls.num_rows:
        return
    stamps = usage_stamps(context.deck, context.progress)
    by_scopes = defaultdict(list)
    for recall in chain(
        _crossed_by_stamps(context, recalls, stamps), _crossed_by_session(recalls, stamps)
    ):
        by_scopes[recall.owner, recall.receiver].append(recall)
    for (owner, receiver), crossed in by_scopes.items():
        if context.covers(owner, receiver):
            yield _crossed_finding(context, owner, receiver, crossed)


def _crossed_by_stamps(
    context: ScanContext, recalls: pa.Table, stamps: pa.Table
) -> Iterator[_CrossedRecall]:
    """Yield each memory that was stamped as recalled while only another project was recalling."""
    recall_times = recalls["at"].to_numpy()
    stamps = stamps.filter(pc.invert(is_in(stamps["id"], _moved_ids(context, stamps))))
    history = log.history(context.deck)
    expiry_times = [action.timestamp for action in history if action.kind == "expire"]
    for owner in set(pc.unique(stamps["scope"]).to_pylist()) - {GLOBAL}:
        own_stamps = stamps.filter(pc.equal(stamps["scope"], owner))
        stamp_times = own_stamps["at"].to_numpy()
        own_recall_times = recall_times[pc.equal(recalls["scope"], owner).to_numpy()]

        # The margin is generous, since a busy agent can be late with its stamps.
        window_start = own_recall_times.searchsorted(stamp_times - 10 * MAX_STAMP_DELAY)
        is_explained = own_recall_times.searchsorted(stamp_times, "right") > window_start
        if expiry_times:
            # The recall behind a stamp that is older than all that remain may have been archived.
            is_explained |= stamp_times < own_recall_times.min(initial=max(expiry_times))

        previous = recall_times.searchsorted(stamp_times, "right") - 1
        follows_a_recall = (previous >= 0) & (
            stamp_times - recall_times[previous] <= MAX_STAMP_DELAY
        )
        for index in np.flatnonzero(follows_a_recall & ~is_explained).tolist():
            event = recalls.slice(int(previous[index]), 1).to_pylist()[0]
            if event["scope"] != GLOBAL:
                yield _CrossedRecall(
                    owner, event["scope"], event["id"], own_stamps["id"][index].as_py()
                )


def _moved_ids(context: ScanContext, stamps: pa.Table) -> set[str]:
    """Return the memories that may have changed scope.

    A memory takes its last stamp along to a new scope, where no recall would explain it.
    """
    moved = set(_values_in_several_scopes(stamps, "id"))
    rows = context.memories.table
    was_global = pc.or_(
        pc.greater(rows["projectCount"], 0),
        pc.fill_null(pc.match_substring(rows["metadataJson"], "recalledProjects"), False),
    )
    moved.update(rows["id"].filter(was_global).to_pylist())
    for action in log.history(context.deck):
        for effect in action.effects:
            if "scope" in effect.columns or effect.op == "insert":
                moved.update(effect.keys)
    return moved


def _crossed_by_session(recalls: pa.Table, stamps: pa.Table) -> Iterator[_CrossedRecall]:
    """Yield the recalls that searched another project than the one in which their session works."""
    recalls = recalls.filter(pc.not_equal(recalls["scope"], GLOBAL))
    recalls = recalls.filter(pc.not_equal(recalls["session"], ""))
    mixed_sessions = _values_in_several_scopes(recalls, "session")
    events = recalls.filter(is_in(recalls["session"], mixed_sessions)).to_pylist()
    scope_of_session: dict[str, str] = {}
    for event in events:
        if not event["is_manual"]:
            scope_of_session.setdefault(event["session"], event["scope"])

    stamp_times = stamps["at"].to_numpy()
    for event in events:
        receiver = scope_of_session.get(event["session"], event["scope"])
        if receiver == event["scope"]:
            continue
        start, end = stamp_times.searchsorted([event["at"], event["at"] + MAX_STAMP_DELAY])
        just_after = stamps.slice(start, end - start)
        ids = just_after["id"].filter(pc.equal(just_after["scope"], event["scope"])).to_pylist()
        for memory_id in ids[: event["count"]] or [""]:
            yield _CrossedRecall(event["scope"], receiver, event["id"], memory_id)


def _values_in_several_scopes(rows: pa.Table, column: str) -> list[str]:
    counts = rows.group_by(column).aggregate([("scope", "count_distinct")])
    return list(counts[column].filter(pc.greater(counts["scope_count_distinct"], 1)).to_pylist())


def _crossed_finding(
    context: ScanContext, owner: str, receiver: str, crossed: list[_CrossedRecall]
) -> Finding:
    event_ids = sorted({recall.event_id for recall in crossed})
    rows = context.rows({recall.memory_id for recall in crossed})
    ids = sorted(row["id"] for row in rows)
    reason = (
        f"{counted(len(event_ids), 'recall')} in {context.scope_name(receiver)} drew on the "
        f"memories of {context.scope_name(owner)}. {capitalised(context.deck.agent.component)} "
        "does that only when a tool is given another scope, or a project's scope changes. "
        "`memdeck recalls` and `memdeck doctor` show more."
    )
    return Finding(
        kind="leak",
        subject=f"{owner} {receiver}",
        scope=receiver,
        ids=ids or event_ids,
        reason=reason,
        severity=Severity.HIGH,
        weight=len(event_ids),
        evidence=context.evidence(ids),
        event_ids=event_ids,
    )

"""Findings about how memories are used: never recalled, always recalled, or about to be pruned."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.actions.selection import by_scope, changes_for, select
from memdeck_core.adapter.agent import Capability
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import Finding, FindingFix, Severity
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Update
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import capitalised, counted
from memdeck_core.text.jsontext import parse_object

_MIN_CHANCES = 20
"""With fewer recalls than this, neither being passed over nor being chosen says much."""
_MIN_AGE = 7 * DAY

_MIN_SCOPE_FOR_CROWDING = 10
"""In a smaller scope, most memories are in most recalls for want of any others."""
_PRUNING_HORIZON = 0.05
"""How far ahead to look, as a share of the cap."""


def find_unused(context: ScanContext) -> Iterator[Finding]:
    """Find memories that are never recalled. That is no fault: perhaps nobody has asked yet."""
    if "recallCount" not in context.memories.snapshot.schema.names:
        return
    for scope, rows in by_scope(context.memories, context.scopes):
        never_recalled = rows["recallCount"].to_numpy() + rows["lastRecalled"].to_numpy() == 0
        old_enough = rows["timestamp"].to_numpy() <= context.deck.now() - _MIN_AGE
        had_chances = _chances(context, scope, rows) >= _MIN_CHANCES
        idle = rows.filter(pa.array(never_recalled & old_enough & had_chances))
        ids = idle.sort_by([("timestamp", "ascending"), ("id", "ascending")])["id"].to_pylist()
        if not ids:
            continue
        count = counted(len(ids), "memory")
        yield Finding(
            kind="unused",
            subject=scope,
            scope=scope,
            ids=ids,
            reason=f"Never recalled, in {_MIN_CHANCES} chances or more: {count}. "
            "They may be good memories that nobody has needed yet.",
            severity=Severity.LOW,
            weight=len(ids),
            evidence=context.evidence(ids),
            fixes=context.removal_fixes(ids, in_bulk=False),
        )


def find_crowding(context: ScanContext) -> Iterator[Finding]:
    """Find memories that take a place in most recalls, whatever was asked."""
    for scope, rows in by_scope(context.memories, context.scopes):
        if rows.num_rows < _MIN_SCOPE_FOR_CROWDING:
            continue
        chances = _chances(context, scope, rows)
        # The counter also takes in manual searches, and recalls whose events have expired.
        recalled = np.minimum(rows["recallCount"].to_numpy(), chances)
        is_crowding = (chances >= _MIN_CHANCES) & (2 * recalled > chances)
        for index in np.flatnonzero(is_crowding).tolist():
            ids = [rows["id"][index].as_py()]
            fixes = context.removal_fixes(ids, in_bulk=False)
            if rows["importance"][index].as_py() > 0:
                fixes.insert(0, FindingFix("lower", "lower its importance", _plan_lower, ids))
            yield Finding(
                kind="crowding",
                subject=ids[0],
                scope=scope,
                ids=ids,
                reason=f"It was in about {recalled[index]:,.0f} of the {chances[index]:,} recalls "
                "since it was stored, which leaves less room for the rest.",
                severity=Severity.LOW,
                weight=float(recalled[index] / chances[index]),
                evidence=context.evidence(ids),
                fixes=fixes,
            )


def find_pruning(context: ScanContext) -> Iterator[Finding]:
    """Find the memories that the agent will delete next, to keep a scope under its cap."""
    if Capability.CAP not in context.deck.agent.capabilities:
        return
    cap = context.deck.settings.agent.max_entries_per_scope
    horizon = max(1, round(cap * _PRUNING_HORIZON))
    # The agent counts the rows that it can see, so an id with two of them counts twice.
    all_rows = context.memories.rows
    counts = all_rows["scope"].filter(all_rows["visible"]).value_counts().to_pylist()
    sizes = {count["values"]: count["counts"] for count in counts}
    for scope, rows in by_scope(context.memories, context.scopes):
        size = sizes.get(scope, 0)
        excess = size + horizon - cap
        if excess <= 0:
            continue
        visible = rows.select(["id", "timestamp", "metadataJson", "recallCount"])
        visible = visible.filter(rows["visible"])
        doomed = visible.take(_pruning_order(visible)[:excess])
        ids = doomed["id"].to_pylist()
        in_use_count = np.count_nonzero(doomed["recallCount"].to_numpy() > 0)
        yield Finding(
            kind="pruning",
            subject=f"{scope} {cap}",
            scope=scope,
            ids=ids,
            reason=f"The scope holds {size:,} of at most {cap:,}. "
            f"Within {counted(horizon, 'capture')} {context.deck.agent.component} deletes "
            f"{counted(len(ids), 'memory')} for good, {in_use_count:,} of them in use. "
            "Raise maxEntriesPerScope, clear out others, or set these aside yourself.",
            severity=Severity.HIGH if size >= cap else Severity.MEDIUM,
            weight=len(ids),
            evidence=context.evidence(ids),
            fixes=context.removal_fixes(ids, in_bulk=False),
        )


def _pruning_order(rows: pa.Table) -> NDArray[np.intp]:
    """Return the rows' positions: those that were flagged as duplicates first, then the oldest."""
    flagging = [
        metadata
        for metadata in pc.unique(rows["metadataJson"]).to_pylist()
        if (parse_object(metadata) or {}).get("isPotentialDuplicate") is True
    ]
    is_flagged = is_in(rows["metadataJson"], flagging).to_numpy()
    order: NDArray[np.intp] = np.lexsort((rows["timestamp"].to_numpy(), ~is_flagged))
    return order


def _chances(context: ScanContext, scope: str, rows: pa.Table) -> NDArray[np.intp]:
    """Count, for each row, the recalls that searched its scope after it was stored."""
    recalls = context.recalls
    if scope != GLOBAL or not context.deck.settings.agent.include_global_scope:
        recalls = recalls.filter(pc.equal(recalls["scope"], scope))
    times: NDArray[np.int64] = recalls["at"].to_numpy()
    earlier: NDArray[np.intp] = times.searchsorted(rows["timestamp"].to_numpy())
    return len(times) - earlier


def _plan_lower(deck: Deck, ids: Sequence[str]) -> Plan:
    memories = deck.memories()
    rows = select(memories, ids)
    lowest = {"importance": 0.0}
    values = dict.fromkeys(rows["id"].to_pylist(), lowest)
    return Plan(
        kind="reweigh",
        title=f"Lower the importance of {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "lower", lowest),
        operation=RowChanges([Update(MEMORIES, values)], basis=memories),
        notes=[_effect_of_importance(deck)],
    )


def _effect_of_importance(deck: Deck) -> str:
    ranking = deck.agent.ranking
    if ranking is None:
        return deck.agent.not_available("The effect of importance on the agent's ranking")
    weight = ranking.importance_weight
    component = capitalised(deck.agent.component)
    return f"{component} multiplies a memory's score by 1 + {weight:g} × its importance."

"""Stored rows that the plugin does not search, or that make it fail."""

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core import actions
from memdeck_core.actions.memories import plan_enable
from memdeck_core.actions.reconcile import is_strict_json, plan_reconcile
from memdeck_core.adapter.checks import HealthLevel, Todo
from memdeck_core.agents.opencode.ranking.scores import ROWS_SEARCHED_PER_SCOPE
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.health.index import distinct_ids
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.memories import ACTIVE
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted


def row_problems(deck: Deck) -> list[Todo]:
    """Return each kind of problem that at least one row has."""
    memories = deck.memories()
    rows = memories.rows.select(["id", "scope", "status", "timestamp", "tags", "visible"])
    visible = rows.filter(rows["visible"])
    problems = [
        _beyond_search_limit(visible),
        _hidden_by_null(rows, visible),
        _broken_tags(visible),
        _broken_metadata(memories.rows),
        _broken_feedback(deck),
    ]
    return [problem for problem in problems if problem.ids]


def _beyond_search_limit(visible: pa.Table) -> Todo:
    ids: list[str] = []
    for count in pc.value_counts(visible["scope"]).to_pylist():
        if count["counts"] <= ROWS_SEARCHED_PER_SCOPE:
            continue
        rows = visible.filter(is_in(visible["scope"], [count["values"]]))
        rows = rows.sort_by([("timestamp", "descending")])
        searched = set(distinct_ids(rows.slice(0, ROWS_SEARCHED_PER_SCOPE)))
        ids.extend(
            id_ for id_ in distinct_ids(rows.slice(ROWS_SEARCHED_PER_SCOPE)) if id_ not in searched
        )
    return Todo(
        f"{counted(len(ids), 'memory')} out of reach: the plugin searches only the newest "
        f"{ROWS_SEARCHED_PER_SCOPE:,} rows of a scope.",
        "Consolidate the scope, and delete what is junk.",
        kind="beyond-search-limit",
        headline=f"Past the plugin's search limit: {len(ids):,}",
        ids=tuple(ids),
        hides_memories=True,
    )


def _hidden_by_null(rows: pa.Table, visible: pa.Table) -> Todo:
    hidden = rows.filter(pc.and_not(pc.equal(rows["status"], ACTIVE), rows["visible"]))
    ids = distinct_ids(hidden.filter(pc.invert(pc.is_in(hidden["id"], visible["id"]))))
    return Todo(
        f"{counted(len(ids), 'memory')} hidden from the plugin by a null status or metadata.",
        "Enable them (`memdeck enable`), which fills in both.",
        kind="hidden-by-null",
        headline=f"Hidden from the plugin: {len(ids):,}",
        ids=ids,
        hides_memories=True,
        fix=lambda deck, _: plan_enable(deck, ids),
    )


def _broken_tags(visible: pa.Table) -> Todo:
    broken = visible.filter(_is_broken_json(visible["tags"]))
    blocked_scopes = pc.unique(broken["scope"]).to_pylist()
    ids = distinct_ids(visible.filter(is_in(visible["scope"], blocked_scopes)))
    return Todo(
        f"{counted(len(ids), 'memory')} out of reach: tags that are not JSON, in "
        f"{counted(broken.num_rows, 'row')}, make every read of the scope fail.",
        "Reconcile the store (`memdeck reconcile`).",
        kind="broken-tags",
        headline=f"Blocked by broken tags: {len(ids):,}",
        ids=ids,
        hides_memories=True,
        fix=lambda deck, _: plan_reconcile(deck),
    )


def _broken_metadata(rows: pa.Table) -> Todo:
    ids = distinct_ids(rows.filter(_is_broken_json(rows["metadataJson"])))
    return Todo(
        f"{counted(len(ids), 'memory')} with metadata that is not JSON: the plugin's search "
        "fails when it finds one.",
        "Store the text again as a new memory, and delete the old one.",
        HealthLevel.WATCH,
        kind="broken-metadata",
        headline=f"Broken metadata: {len(ids):,}",
        ids=ids,
    )


def _broken_feedback(deck: Deck) -> Todo:
    ids = _broken_feedback_ids(deck)
    return Todo(
        f"{counted(len(ids), 'feedback event')} with broken JSON, on which the plugin's own "
        "reports fail.",
        "Remove them with `memdeck erase`.",
        HealthLevel.WATCH,
        kind="broken-feedback",
        headline=f"Broken feedback events: {len(ids):,}",
        ids=ids,
        fix=lambda deck, _: actions.plan_erase(deck, ids),
    )


def _broken_feedback_ids(deck: Deck) -> tuple[str, ...]:
    columns = ["id", "labelsJson", "context"]
    try:
        events = deck.store.snapshot(EVENTS).select("type", [FEEDBACK], columns)
    except StoreError:
        return ()  # The table's layout reports the damage, and the memories can still be judged.
    ids: list[str] = []
    for column in events.column_names[1:]:
        ids.extend(distinct_ids(events.filter(_is_broken_json(events[column]))))
    return tuple(ids)


def _is_broken_json(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Tell for each text whether the plugin fails to parse it. Each distinct one is parsed once."""
    texts = pc.unique(column).to_pylist()
    return is_in(column, (text for text in texts if text and not is_strict_json(text)))

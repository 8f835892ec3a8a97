"""Finding the scopes whose searches cover enough rows to crash the plugin, and OpenCode with it.

A plan that makes such a search larger gets a warning among its notes.
"""

from collections import Counter
from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.agents.opencode.ranking.scores import ROWS_SEARCHED_PER_SCOPE
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.row_versions import assign
from memdeck_core.journal.steps import Erase, Insert, Remove, Update
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.arrow import Rows, conform, is_in
from memdeck_core.store.memories import ACTIVE, status_of
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import DEFAULT_USER
from memdeck_core.text.display import counted, one_line

MAX_SAFE_ROWS = 650
"""The plugin survives a search of this many rows, and dies in a search of 700."""
CRASH = "From about 700 rows the plugin crashes, and takes all of OpenCode down with it."
AVOID_CRASH = (
    "Set the plugin's retrieval.feedbackWeight to 0 (`memdeck fix crash`), and restart OpenCode."
)

_COLUMNS = pa.schema(dict.fromkeys(("id", "scope", "status", "metadataJson"), pa.string()))
_MAX_SCOPES_NAMED = 3


def can_crash(deck: Deck) -> bool:
    """Return whether the plugin reads this user's rows, with the setting that makes it crash."""
    return (
        deck.store.user == DEFAULT_USER
        and plugin_settings(deck.settings).retrieval.feedback_weight > 0
    )


def scope_sizes(deck: Deck) -> Counter[str]:
    """Count the rows that the plugin sees in each scope."""
    return _count_visible(_stored_rows(deck))


def unsafe_scopes(deck: Deck, sizes: Mapping[str, int]) -> dict[str, int]:
    """Return how many rows a search covers, for each scope where that is unsafe, largest first."""
    if not can_crash(deck):
        return {}
    searched = Counter({scope: _rows_searched(deck, sizes, scope) for scope in sizes})
    return {scope: count for scope, count in searched.most_common() if count > MAX_SAFE_ROWS}


def has_large_search(deck: Deck) -> bool:
    """Return whether some search covers more rows than is safe, whatever the settings are now."""
    sizes = scope_sizes(deck)
    return any(_rows_searched(deck, sizes, scope) > MAX_SAFE_ROWS for scope in sizes)


def is_crash_note(note: str) -> bool:
    """Return whether a plan's note is the one that warns of the crash."""
    return CRASH in note


def warnings_for_plan(deck: Deck, plan: Plan) -> list[str]:
    """Return the note for a plan whose steps enlarge a search beyond the safe size."""
    if not can_crash(deck) or not _may_enlarge_a_scope(plan):
        return []
    before = _stored_rows(deck)
    return _warnings(deck, _count_visible(before), _count_visible(_after_steps(before, plan)))


def warnings_for_adding(deck: Deck, rows: Rows) -> list[str]:
    """Return the note for a plan that adds these memories without listing them in its steps."""
    before = scope_sizes(deck)
    return _warnings(deck, before, before + _count_visible(_visibility_columns(rows)))


def warnings_for_capturing(deck: Deck, rows: Rows) -> list[str]:
    """Return the note for memories that an agent adds, if they make a safe search unsafe.

    Such a write has no plan. Its answer goes to a model, so the note is not repeated afterwards.
    """
    if not can_crash(deck):
        return []
    before = scope_sizes(deck)
    after = before + _count_visible(_visibility_columns(rows))
    unsafe = unsafe_scopes(deck, after)
    if all(_rows_searched(deck, before, scope) > MAX_SAFE_ROWS for scope in unsafe):
        return []
    return _warnings(deck, before, after)


def warnings_for_replacing(deck: Deck, rows: Rows) -> list[str]:
    """Return the note for a plan that replaces the whole memories table with these rows."""
    try:
        before = scope_sizes(deck)
    except (StoreError, pa.ArrowException):
        before = Counter()  # A store is often replaced because it cannot be read.
    return _warnings(deck, before, _count_visible(_visibility_columns(rows)))


def _warnings(deck: Deck, before: Mapping[str, int], after: Mapping[str, int]) -> list[str]:
    """Return one warning that names the unsafe searches which have grown, or none."""
    enlarged = [
        (scope, count)
        for scope, count in unsafe_scopes(deck, after).items()
        if count > _rows_searched(deck, before, scope)
    ]
    if not enlarged or deck.agent.is_replaced():
        return []
    try:
        names = scope_names(deck)
    except StoreError:
        names = {}
    searches = [
        f"{count:,} rows in {one_line(names.get(scope, scope), 60)}"
        for scope, count in enlarged[:_MAX_SCOPES_NAMED]
    ]
    if len(enlarged) > _MAX_SCOPES_NAMED:
        searches.append(f"too many in {counted(len(enlarged) - _MAX_SCOPES_NAMED, 'other scope')}")
    return [f"After this, the plugin's search covers {', '.join(searches)}. {CRASH} {AVOID_CRASH}"]


def _rows_searched(deck: Deck, sizes: Mapping[str, int], scope: str) -> int:
    scopes = plugin_settings(deck.settings).readable_scopes(scope)
    return sum(min(sizes.get(each, 0), ROWS_SEARCHED_PER_SCOPE) for each in scopes)


def _may_enlarge_a_scope(plan: Plan) -> bool:
    return any(isinstance(step, Insert | Update) and step.spec is MEMORIES for step in plan.steps)


def _after_steps(rows: pa.Table, plan: Plan) -> pa.Table:
    """Return the rows as the plan's steps would leave them."""
    for step in plan.steps:
        if not isinstance(step, Insert | Update | Remove | Erase) or step.spec is not MEMORIES:
            continue
        if isinstance(step, Insert):
            rows = pa.concat_tables([rows, _visibility_columns(step.rows)])
            continue
        is_touched = is_in(rows["id"], step.keys)
        untouched = rows.filter(pc.invert(is_touched))
        if isinstance(step, Update):
            updated = assign(rows.filter(is_touched), "id", step.values)
            rows = pa.concat_tables([untouched, _visibility_columns(updated)])
        else:
            rows = untouched
    return rows


def _stored_rows(deck: Deck) -> pa.Table:
    return _visibility_columns(deck.store.snapshot(MEMORIES).read(_COLUMNS.names))


def _visibility_columns(rows: Rows) -> pa.Table:
    """Return only the columns that decide where the plugin sees a row."""
    if isinstance(rows, pa.Table):
        return conform(rows, _COLUMNS, MEMORIES.defaults)
    return pa.Table.from_pylist([{**MEMORIES.defaults, **row} for row in rows], _COLUMNS)


def _count_visible(rows: pa.Table) -> Counter[str]:
    """Count the active rows of each scope. A null status or metadata hides a row as well."""
    rows = rows.drop_null()
    scopes = rows["scope"].filter(pc.equal(status_of(rows), ACTIVE))
    counts = pc.value_counts(scopes).to_pylist()
    return Counter({count["values"]: count["counts"] for count in counts})

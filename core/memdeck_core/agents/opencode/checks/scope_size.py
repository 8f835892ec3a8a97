"""Scopes large enough to crash the plugin, or to lose rows to its limits."""

from collections.abc import Iterator

from memdeck_core.adapter.checks import Check, Fault, Result, Status
from memdeck_core.agents.opencode.crash_line import (
    AVOID_CRASH,
    CRASH,
    MOST_SAFE_ROWS,
    can_crash,
    scope_sizes,
    scopes_past_the_line,
)
from memdeck_core.agents.opencode.ranking.corpus import ROWS_IN_REACH
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import scope_names

_NEAR = 0.9
_SHRINK = "Consolidate the scope (`memdeck consolidate`), and delete junk (`memdeck findings`)."


def _run(deck: Deck, progress: Progress) -> Result:
    sizes = scope_sizes(deck)
    names = scope_names(deck)
    cap = plugin_settings(deck.settings).max_entries_per_scope
    limit = min(cap, ROWS_IN_REACH)
    faults = []
    risks = []
    for scope, searched in scopes_past_the_line(deck, sizes).items():
        cause = f"A search of {names.get(scope, scope)} covers {searched:,} rows. {CRASH}"
        faults.append((cause, AVOID_CRASH))
    for scope, size in sizes.most_common():
        holds = f"{names.get(scope, scope)} holds {size:,} rows"
        faults.extend(_lost_rows(holds, size, cap))
        if size < cap and _NEAR * limit <= size <= limit:
            risks.append((f"{holds}, near the limit of {limit:,}.", _SHRINK))
    result = Result.of([*faults, *risks], _room(deck, max(sizes.values(), default=0), limit))
    return result if faults or not risks else Result(Status.ADVICE, result.detail, result.remedy)


def _lost_rows(holds: str, size: int, cap: int) -> Iterator[Fault]:
    """Yield the ways in which a scope of this size loses rows."""
    if size >= cap:
        cause = f"{holds}, and its cap is {cap:,}: each capture now deletes the oldest for good."
        yield cause, f"Raise maxEntriesPerScope. {_SHRINK}"
    if size > ROWS_IN_REACH:
        yield f"{holds}, and the plugin searches only the newest {ROWS_IN_REACH:,}.", _SHRINK


def _room(deck: Deck, largest: int, limit: int) -> str:
    """Say how large the largest scope is, and how large it may safely become."""
    holds = f"The largest scope holds {largest:,} rows"
    if not can_crash(deck) or limit < MOST_SAFE_ROWS:
        return f"{holds}, of {limit:,} that are safe."
    shared = ", global ones included" if plugin_settings(deck.settings).include_global_scope else ""
    return f"{holds}. The plugin can safely search {MOST_SAFE_ROWS:,}{shared}."


SCOPE_SIZE = Check("scope-size", "Scope size", 100, _run)

"""The plugin's reports."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core.clock import DAY
from memdeck_core.tools.fields import Scope
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller

_LATEST_SHOWN = 5


class InScope(Arguments):
    scope: Scope = None


class Lately(InScope):
    days: int = Field(7, ge=1, le=90)


class Period(InScope):
    days: int = Field(30, ge=1, le=365)


@tool(InScope, Impact.READS)
def memory_stats(caller: Caller, given: InScope) -> Reply:
    """Show the state of the store, its indexes and its embedder."""
    from memdeck_core.health import summaries

    figures = summaries.memory_stats(caller.deck, caller.scope(given.scope))
    if caller.remote:
        figures["dbPath"] = None
    return Reply.of_json(figures)


@tool(InScope, Impact.READS)
def memory_effectiveness(caller: Caller, given: InScope) -> Reply:
    """Count captures, recalls and feedback, over all time."""
    from memdeck_core.health.summaries import effectiveness

    return Reply.of_json(effectiveness(caller.deck, caller.scope(given.scope)))


@tool(Lately, Impact.READS)
def memory_dashboard(caller: Caller, given: Lately) -> Reply:
    """Compare the last days' effectiveness with that of the days before."""
    from memdeck_core.tools.periods import compare_periods

    return Reply.of_json(compare_periods(caller.deck, caller.scope(given.scope), given.days))


@tool(Period, Impact.READS)
def memory_kpi(caller: Caller, given: Period) -> Reply:
    """From task episodes: how often a retry succeeds, and whether recall helps tasks succeed."""
    from memdeck_core.tools.task_episodes import indicators

    return Reply.of_json(indicators(caller.deck, caller.scope(given.scope), given.days))


@tool(Lately, Impact.READS)
def memory_what_did_you_learn(caller: Caller, given: Lately) -> Reply:
    """Sum up what was stored in the last days."""
    from memdeck_core.tools.lines import day, opening
    from memdeck_core.tools.periods import by_category, stored_since

    deck = caller.deck
    scope = caller.scope(given.scope)
    rows = stored_since(deck, [scope], deck.now() - given.days * DAY)
    counts = {name: about["count"] for name, about in by_category(deck, rows).items()}
    data = {"scope": scope, "total": rows.num_rows, "byCategory": counts}
    if not rows.num_rows:
        return Reply(f"No memories captured in the past {given.days} days in scope {scope}.", data)
    latest = [
        f"  {number}. [{day(row['timestamp'])}] {opening(deck, row['text'], 60)}"
        for number, row in enumerate(rows.slice(0, _LATEST_SHOWN).to_pylist(), 1)
    ]
    lines = [
        f"## Learning Summary ({given.days} days)",
        f"\n**Scope:** {scope}\n**Total memories:** {rows.num_rows}",
        "\n### By Category",
        *(f"  - {opening(deck, name, 60, '')}: {count}" for name, count in counts.items()),
        "\n### Recent Captures",
        *latest,
    ]
    return Reply("\n".join(lines), data, quotes=True)

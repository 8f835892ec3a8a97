"""The tools that report on the store, and on how well memory has worked."""

from __future__ import annotations

from collections.abc import Collection
from typing import TYPE_CHECKING, Any

from pydantic import Field

from memdeck_core import health, store
from memdeck_core.clock import DAY
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.quoting import excerpt, format_day, quoted
from memdeck_core.tools.tool import Impact, Reply, ScopeArguments, tool

if TYPE_CHECKING:
    import pyarrow as pa

    from memdeck_core.deck import Deck

_FEWEST_EVENTS = 5
_STABLE_PERCENT = 5
_SAMPLES_PER_CATEGORY = 3
_LATEST_SHOWN = 5
_EXCERPT_CHARS = 60


class RecentDaysArguments(ScopeArguments):
    """The arguments of a report on the last days."""

    days: int = Field(7, ge=1, le=90)


@tool(ScopeArguments, Impact.READS)
def memory_stats(caller: Caller, args: ScopeArguments) -> Reply:
    """Show the state of the store, its indexes and its embedder."""
    figures = health.memory_stats(caller.deck, caller.scope(args.scope))
    if caller.remote:
        figures["dbPath"] = None
    return Reply.of_json(figures)


@tool(ScopeArguments, Impact.READS)
def memory_effectiveness(caller: Caller, args: ScopeArguments) -> Reply:
    """Count captures, recalls and feedback, over all time."""
    return Reply.of_json(health.effectiveness(caller.deck, caller.scope(args.scope)))


@tool(RecentDaysArguments, Impact.READS)
def memory_dashboard(caller: Caller, args: RecentDaysArguments) -> Reply:
    """Compare the last days' effectiveness with that of the days before."""
    deck = caller.deck
    scope = caller.scope(args.scope)
    end = deck.now()
    start = end - args.days * DAY
    previous_start = start - args.days * DAY
    current = health.effectiveness(deck, scope, start)
    previous = health.effectiveness(deck, scope, previous_start, until=start)
    recent = _stored_since(deck, deck.settings.agent.readable_scopes(scope), start)
    data = {
        "scope": scope,
        "periodDays": args.days,
        "currentPeriodStart": start,
        "currentPeriodEnd": end,
        "previousPeriodStart": previous_start,
        "previousPeriodEnd": start,
        "current": current,
        "previous": previous if previous["totalEvents"] else None,
        "trends": _trends(current, previous),
        "insights": _insights(current),
        "recentMemories": {"total": recent.num_rows, "byCategory": _by_category(deck, recent)},
    }
    return Reply.of_json(data)


@tool(RecentDaysArguments, Impact.READS)
def memory_what_did_you_learn(caller: Caller, args: RecentDaysArguments) -> Reply:
    """Sum up what was stored in the last days."""
    deck = caller.deck
    scope = caller.scope(args.scope)
    rows = _stored_since(deck, [scope], deck.now() - args.days * DAY)
    counts = {category: entry["count"] for category, entry in _by_category(deck, rows).items()}
    data = {"scope": scope, "total": rows.num_rows, "byCategory": counts}
    if not rows.num_rows:
        return Reply(f"No memories captured in the past {args.days} days in scope {scope}.", data)
    lines = [
        f"## Learning Summary ({args.days} days)",
        f"\n**Scope:** {scope}\n**Total memories:** {rows.num_rows}",
        "\n### By Category",
    ]
    for category, count in counts.items():
        lines.append(f"  - {quoted(excerpt(deck, category, _EXCERPT_CHARS))}: {count}")
    lines.append("\n### Recent Captures")
    for number, row in enumerate(rows[:_LATEST_SHOWN].to_pylist(), 1):
        text = quoted(excerpt(deck, row["text"], _EXCERPT_CHARS))
        lines.append(f"  {number}. [{format_day(row['timestamp'])}] {text}...")
    return Reply("\n".join(lines), data, quotes=True)


def _stored_since(deck: Deck, scopes: Collection[str], since: int) -> pa.Table:
    """Return the memories that were stored since a moment, of any status and newest first."""
    rows = deck.memories().within(scopes, hidden=True).select(["category", "text", "timestamp"])
    rows = rows.filter(rows["timestamp"].to_numpy() >= since)
    return rows.sort_by([("timestamp", "descending")])


def _by_category(deck: Deck, rows: pa.Table) -> dict[str, dict[str, Any]]:
    """Return the number of rows in each category, with the start of the first few texts."""
    categories = {}
    for category in rows["category"].unique().to_pylist():
        texts = rows["text"].filter(store.is_in(rows["category"], [category]))
        first_texts = texts[:_SAMPLES_PER_CATEGORY].to_pylist()
        samples = [excerpt(deck, text, _EXCERPT_CHARS) for text in first_texts]
        categories[category] = {"count": len(texts), "samples": samples}
    return categories


def _trends(current: dict[str, Any], previous: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Return how each of the main rates has moved from one period to the next."""
    rates = _main_rates(current)
    if min(current["totalEvents"], previous["totalEvents"]) < _FEWEST_EVENTS:
        return {name: {"direction": "insufficient-data", "percentageChange": 0} for name in rates}
    previous_rates = _main_rates(previous)
    return {name: _trend(rate, previous_rates[name]) for name, rate in rates.items()}


def _main_rates(figures: dict[str, Any]) -> dict[str, float]:
    return {
        "captureSuccessRate": figures["capture"]["successRate"],
        "recallHitRate": figures["recall"]["hitRate"],
        "feedbackHelpfulRate": figures["feedback"]["useful"]["helpfulRate"],
    }


def _trend(rate: float, previous_rate: float) -> dict[str, Any]:
    if previous_rate:
        change = round(100 * (rate - previous_rate) / previous_rate, 1)
    else:
        change = 100 if rate > 0 else 0
    if abs(change) <= _STABLE_PERCENT:
        direction = "stable"
    else:
        direction = "improving" if change > 0 else "declining"
    return {"direction": direction, "percentageChange": change}


def _insights(figures: dict[str, Any]) -> list[str]:
    """Return a sentence for each figure that is out of range, or one which says that none is."""
    if not figures["totalEvents"]:
        return ["There are no events."]
    captures = figures["capture"]
    recalls = figures["recall"]
    votes = figures["feedback"]["useful"]
    insights = []
    if recalls["requested"] and recalls["hitRate"] < 0.5:
        insights.append("Fewer than half of the recalls found anything.")
    if captures["skipped"] > captures["stored"]:
        insights.append("More than half of the captures were skipped.")
    if (votes["positive"] or votes["negative"]) and votes["helpfulRate"] < 0.7:
        insights.append("Fewer than 70% of the votes call a memory helpful.")
    return insights or ["No figure is out of range."]

"""One period's effectiveness beside that of the period before."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.health.summaries import effectiveness
from memdeck_core.search.withholding import masker

Figures = dict[str, Any]

_FEWEST_EVENTS = 5
_STABLE_PERCENT = 5
_SAMPLES, _SAMPLE_LENGTH = 3, 60


def compare_periods(deck: Deck, scope: str, days: int) -> Figures:
    end = deck.now()
    start, earlier = end - days * DAY, end - 2 * days * DAY
    current = effectiveness(deck, scope, start)
    previous = effectiveness(deck, scope, earlier, until=start)
    recent = stored_since(deck, deck.settings.agent.reach(scope), start)
    before = _rates(previous)
    return {
        "scope": scope,
        "periodDays": days,
        "currentPeriodStart": start,
        "currentPeriodEnd": end,
        "previousPeriodStart": earlier,
        "previousPeriodEnd": start,
        "current": current,
        "previous": previous if previous["totalEvents"] else None,
        "trends": {
            name: _trend(rate, before[name], min(current["totalEvents"], previous["totalEvents"]))
            for name, rate in _rates(current).items()
        },
        "insights": _insights(current),
        "recentMemories": {"total": recent.num_rows, "byCategory": by_category(deck, recent)},
    }


def stored_since(deck: Deck, scopes: Collection[str], since: int) -> pa.Table:
    """In any status, newest first."""
    rows = deck.memories().within(scopes, hidden=True).select(["category", "text", "timestamp"])
    rows = rows.filter(pc.greater_equal(rows["timestamp"], float(since)))
    return rows.sort_by([("timestamp", "descending")])


def by_category(deck: Deck, rows: pa.Table) -> dict[str, Figures]:
    hiding = masker(deck)
    found = {}
    for group in pc.value_counts(rows["category"]).to_pylist():
        texts = rows["text"].filter(pc.equal(rows["category"], group["values"]))[:_SAMPLES]
        samples = [
            hiding.start(text, _SAMPLE_LENGTH)[:_SAMPLE_LENGTH] for text in texts.to_pylist()
        ]
        found[group["values"]] = {"count": group["counts"], "samples": samples}
    return found


def _rates(figures: Figures) -> dict[str, float]:
    return {
        "captureSuccessRate": figures["capture"]["successRate"],
        "recallHitRate": figures["recall"]["hitRate"],
        "feedbackHelpfulRate": figures["feedback"]["useful"]["helpfulRate"],
    }


def _trend(now: float, before: float, events: int) -> Figures:
    if events < _FEWEST_EVENTS:
        return {"direction": "insufficient-data", "percentageChange": 0}
    change = round(100 * (now - before) / before, 1) if before else 100 * (now > 0)
    moved = "improving" if change > 0 else "declining"
    direction = "stable" if abs(change) <= _STABLE_PERCENT else moved
    return {"direction": direction, "percentageChange": change}


def _insights(figures: Figures) -> list[str]:
    capture, recall, votes = figures["capture"], figures["recall"], figures["feedback"]["useful"]
    worries = {
        "Fewer than half of the recalls found anything.": (
            recall["requested"] and recall["hitRate"] < 0.5
        ),
        "More than half of the captures were skipped.": capture["skipped"] > capture["stored"],
        "Fewer than 70% of the votes call a memory helpful.": (
            votes["positive"] + votes["negative"] and votes["helpfulRate"] < 0.7
        ),
    }
    calm = "No figure is out of range." if figures["totalEvents"] else "There are no events."
    return [sentence for sentence, holds in worries.items() if holds] or [calm]

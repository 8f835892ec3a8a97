"""The plugin's `memory_effectiveness`, key for key, with no limit on rows."""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.health.tally import Kind, Tally, event_kinds
from memdeck_core.store.events import within
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.jsontext import parse_object


def reach(deck: Deck, scope: str | None) -> tuple[str, ...] | None:
    """The scopes whose events the plugin counts for `scope`. None is the whole store."""
    return None if scope is None else deck.settings.agent.reach(scope)


def effectiveness(
    deck: Deck, scope: str | None, since: int | None = None, until: int | None = None
) -> dict[str, Any]:
    """As in the plugin, a ratio of nothing is 0. With no scope, every event counts once."""
    scopes = reach(deck, scope)
    tally = event_kinds(deck).tally(scopes, since, until)
    return {
        "scope": scope,
        "totalEvents": tally.events.total(),
        "capture": _capture(tally),
        "recall": _recall(tally),
        "feedback": _feedback(tally),
        "duplicates": duplicate_marks(deck, scopes, since, until),
    }


def duplicate_marks(
    deck: Deck, scopes: Collection[str] | None, since: int | None = None, until: int | None = None
) -> dict[str, int]:
    """The rows, in any status, that the plugin flagged as duplicates and that were merged."""
    rows = deck.store.snapshot(MEMORIES).read(["scope", "timestamp", "metadataJson"])
    rows = within(rows, scopes, since, until)
    return {
        "flaggedCount": _count_marked(rows["metadataJson"], "isPotentialDuplicate", True),
        "consolidatedCount": _count_marked(rows["metadataJson"], "status", "merged"),
    }


def _count_marked(metadata: pa.ChunkedArray, key: str, value: object) -> int:
    candidates = metadata.filter(pc.match_substring(metadata, f'"{key}"')).to_pylist()
    found = ((parse_object(text) or {}).get(key) for text in candidates)
    return sum(type(mark) is type(value) and mark == value for mark in found)


def _capture(tally: Tally) -> dict[str, Any]:
    return {
        "considered": tally.events[Kind.CONSIDERED],
        "stored": tally.events[Kind.STORED],
        "skipped": tally.events[Kind.SKIPPED],
        "successRate": _ratio(tally.events[Kind.STORED], tally.attempts),
        "skipReasons": dict(tally.skip_reasons.most_common()),
    }


def _recall(tally: Tally) -> dict[str, Any]:
    def figures(requested: int, injected: int, found: int) -> dict[str, Any]:
        return {
            "requested": requested,
            "injected": injected,
            "returnedResults": found,
            "hitRate": _ratio(found, requested),
            "injectionRate": _ratio(injected, requested),
        }

    automatic, manual = tally.events[Kind.AUTOMATIC], tally.events[Kind.MANUAL]
    return {
        **figures(tally.recalls, tally.injected.total(), tally.found.total()),
        "auto": figures(automatic, tally.injected[Kind.AUTOMATIC], tally.found[Kind.AUTOMATIC]),
        "manual": {
            "requested": manual,
            "returnedResults": tally.found[Kind.MANUAL],
            "hitRate": _ratio(tally.found[Kind.MANUAL], manual),
        },
        "manualRescueRatio": _ratio(manual, automatic),
    }


def _feedback(tally: Tally) -> dict[str, Any]:
    events = tally.events
    positive, negative = events[Kind.HELPFUL], events[Kind.UNHELPFUL]
    return {
        "missing": events[Kind.MISSING],
        "wrong": events[Kind.WRONG],
        "useful": {
            "positive": positive,
            "negative": negative,
            "helpfulRate": _ratio(positive, positive + negative),
        },
        "falsePositiveRate": _ratio(events[Kind.WRONG], events[Kind.STORED]),
        "falseNegativeRate": _ratio(events[Kind.MISSING], tally.attempts),
    }


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0

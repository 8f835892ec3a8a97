"""The answers of the tools `memory_stats` and `memory_effectiveness`.

An agent may have tools of these names too, and then the keys and figures here are the same as its
own. There are two differences: no limit on rows applies, and where an agent reports on its own
process, memdeck reports what the store shows of that process.
"""

from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability, EmbeddingModel
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.health.counting import EventKind, EventTally, counted_scopes, event_counts
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import within
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.jsontext import parse_object

_ROWS_FOR_AN_INDEX = 256
_MAX_RECENT = 20
_EMBEDDING_FAILURES = ("embedding-unavailable", "empty-embedding")
_UNSET_RETENTION_DAYS = 90
"""The figure that is reported while no retention is set, although nothing expires then."""


def memory_stats(deck: Deck, scope: str) -> dict[str, Any]:
    """Describe the store, its indexes and its embedder, as seen from one scope."""
    settings = deck.settings.agent
    model = agent_model(deck)
    rows = deck.memories().rows
    searched = rows.filter(
        pc.and_(rows["visible"], is_in(rows["scope"], settings.readable_scopes(scope)))
    )
    in_scope = searched.filter(is_in(searched["scope"], [scope]))
    embedder = _embedder_health(deck, rows)
    search_mode = deck.agent.ranking.mode if deck.agent.ranking else "not available"
    return {
        "provider": settings.provider,
        "dbPath": deck.settings.store,
        "scope": scope,
        "recentCount": min(_MAX_RECENT, in_scope.num_rows),
        "activeCount": deck.memories().within([scope]).num_rows,
        "incompatibleVectors": _count_other_widths(searched, model.width),
        "index": _index_state(deck),
        "embeddingModel": model.name,
        "searchMode": "bm25-only" if embedder["fallbackActive"] else search_mode,
        "embedderHealth": embedder,
        "eventTtl": _event_expiry(deck),
    }


def effectiveness(
    deck: Deck, scope: str | None, since: int | None = None, until: int | None = None
) -> dict[str, Any]:
    """Count the captures, recalls and feedback of one scope, or of the whole store.

    The tool's format makes a ratio of nothing 0, where the rest of memdeck says "no data".
    """
    scopes = counted_scopes(deck, scope)
    tally = event_counts(deck).tally(scopes, since, until)
    return {
        "scope": scope,
        "totalEvents": tally.events.total(),
        "capture": _capture_figures(tally),
        "recall": _recall_figures(tally),
        "feedback": _feedback_figures(tally),
        "duplicates": duplicate_marks(deck, scopes, since, until),
    }


def duplicate_marks(
    deck: Deck, scopes: Collection[str] | None, since: int | None = None, until: int | None = None
) -> dict[str, int]:
    """Count the rows, in any status, that are flagged as duplicates and that have been merged."""
    rows = deck.store.snapshot(MEMORIES).read(["scope", "timestamp", "metadataJson"])
    metadata = within(rows, scopes, since, until)["metadataJson"]
    return {
        "flaggedCount": _count_marked(metadata, "isPotentialDuplicate", True),
        "consolidatedCount": _count_marked(metadata, "status", "merged"),
    }


def agent_model(deck: Deck) -> EmbeddingModel:
    """Return the agent's embedding model, or the store's own if the agent names none."""
    model = deck.agent.embedding_model()
    if model is not None:
        return model
    memories = deck.memories()
    return EmbeddingModel(memories.model or "not available", memories.snapshot.vector_width)


def _count_other_widths(rows: pa.Table, width: int | None) -> int:
    if width is None:
        return 0
    return int(pc.sum(pc.not_equal(rows["vectorDim"], float(width))).as_py() or 0)


def _index_state(deck: Deck) -> dict[str, Any]:
    layout = table_layout(deck.store.location, deck.store.table(MEMORIES).name)
    indexed = {column for index in layout.indexes for column in index.columns}
    error = None
    if Capability.COMPACT not in deck.agent.capabilities:
        error = deck.agent.not_available("Indexing")
    elif "text" not in indexed and layout.rows < _ROWS_FOR_AN_INDEX:
        error = f"Not built: {layout.rows} rows, of the {_ROWS_FOR_AN_INDEX} that it takes"
    return {
        "vector": "vector" in indexed,
        "fts": "text" in indexed,
        "ftsError": error,
        "vectorRetries": 0,
        "ftsRetries": 0,
    }


def _embedder_health(deck: Deck, memories: pa.Table) -> dict[str, Any]:
    """Call the embedder degraded if a capture has failed to embed since the last success."""
    embedded = memories.filter(pc.not_equal(memories["embeddingModel"], NOT_EMBEDDED))
    last_success = pc.max(embedded["timestamp"]).as_py() or 0
    events = deck.store.snapshot(EVENTS).read(["skipReason", "timestamp"])
    failures = events.filter(is_in(events["skipReason"], _EMBEDDING_FAILURES))
    last_failure = pc.max(failures["timestamp"]).as_py() or 0
    is_degraded = last_failure > last_success
    return {
        "status": "degraded" if is_degraded else "healthy",
        "lastError": "The latest capture could not be embedded." if is_degraded else None,
        "lastSuccess": int(last_success) if last_success else None,
        "retryCount": 0,
        "fallbackActive": is_degraded,
    }


def _event_expiry(deck: Deck) -> dict[str, Any]:
    days = deck.settings.agent.retention_days
    expired: dict[str, int] = {}
    if days:
        events = deck.store.snapshot(EVENTS).read(["scope", "timestamp"])
        events = events.filter(pc.less(events["timestamp"], float(deck.now() - days * DAY)))
        counts = pc.value_counts(events["scope"]).to_pylist()
        expired = {count["values"] or "unknown": count["counts"] for count in counts}
    return {
        "enabled": bool(days),
        "retentionDays": _UNSET_RETENTION_DAYS if days is None else days,
        "expiredCount": sum(expired.values()),
        "scopeBreakdown": expired,
    }


def _capture_figures(tally: EventTally) -> dict[str, Any]:
    return {
        "considered": tally.events[EventKind.CONSIDERED],
        "stored": tally.events[EventKind.STORED],
        "skipped": tally.events[EventKind.SKIPPED],
        "successRate": _ratio(tally.events[EventKind.STORED], tally.attempts),
        "skipReasons": dict(tally.skip_reasons.most_common()),
    }


def _recall_figures(tally: EventTally) -> dict[str, Any]:
    def figures(requested: int, injected: int, with_results: int) -> dict[str, Any]:
        return {
            "requested": requested,
            "injected": injected,
            "returnedResults": with_results,
            "hitRate": _ratio(with_results, requested),
            "injectionRate": _ratio(injected, requested),
        }

    automatic = tally.events[EventKind.AUTOMATIC]
    manual = tally.events[EventKind.MANUAL]
    return {
        **figures(tally.recalls, tally.injected.total(), tally.with_results.total()),
        "auto": figures(
            automatic, tally.injected[EventKind.AUTOMATIC], tally.with_results[EventKind.AUTOMATIC]
        ),
        "manual": {
            "requested": manual,
            "returnedResults": tally.with_results[EventKind.MANUAL],
            "hitRate": _ratio(tally.with_results[EventKind.MANUAL], manual),
        },
        "manualRescueRatio": _ratio(manual, automatic),
    }


def _feedback_figures(tally: EventTally) -> dict[str, Any]:
    events = tally.events
    positive = events[EventKind.HELPFUL]
    negative = events[EventKind.UNHELPFUL]
    return {
        "missing": events[EventKind.MISSING],
        "wrong": events[EventKind.WRONG],
        "useful": {
            "positive": positive,
            "negative": negative,
            "helpfulRate": _ratio(positive, positive + negative),
        },
        "falsePositiveRate": _ratio(events[EventKind.WRONG], events[EventKind.STORED]),
        "falseNegativeRate": _ratio(events[EventKind.MISSING], tally.attempts),
    }


def _count_marked(metadata: pa.ChunkedArray, key: str, value: object) -> int:
    """Count the JSON objects in which `key` has exactly this value. A 1 is not taken for true."""
    candidates = metadata.filter(pc.match_substring(metadata, f'"{key}"')).to_pylist()
    marks = ((parse_object(text) or {}).get(key) for text in candidates)
    return sum(1 for mark in marks if type(mark) is type(value) and mark == value)


def _ratio(part: int, whole: int) -> float:
    return part / whole if whole else 0

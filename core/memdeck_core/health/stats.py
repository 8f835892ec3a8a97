"""The keys of the plugin's `memory_stats`.

Where the plugin reports on its own process, these report what the store shows of it.
"""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.health.agent_model import agent_model
from memdeck_core.store.arrow import is_in
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.store.tables.common import EVENTS, MEMORIES

ROWS_FOR_AN_INDEX = 256
_MOST_RECENT = 20
_EMBEDDING_FAILURES = ("embedding-unavailable", "empty-embedding")
_UNSET_RETENTION_DAYS = 90


def memory_stats(deck: Deck, scope: str) -> dict[str, Any]:
    plugin, model, rows = deck.settings.agent, agent_model(deck), deck.memories().rows
    in_reach = rows.filter(pc.and_(rows["visible"], is_in(rows["scope"], plugin.reach(scope))))
    own = in_reach.filter(is_in(in_reach["scope"], [scope]))
    embedder = _embedder_health(deck, rows)
    mode = deck.agent.ranking.mode if deck.agent.ranking else "not available"
    return {
        "provider": plugin.provider,
        "dbPath": deck.settings.store,
        "scope": scope,
        "recentCount": min(_MOST_RECENT, own.num_rows),
        "activeCount": deck.memories().within([scope]).num_rows,
        "incompatibleVectors": _of_another_width(in_reach, model.width),
        "index": _index(deck),
        "embeddingModel": model.name,
        "searchMode": "bm25-only" if embedder["fallbackActive"] else mode,
        "embedderHealth": embedder,
        "eventTtl": _event_ttl(deck),
    }


def _of_another_width(rows: pa.Table, width: int | None) -> int:
    if width is None:
        return 0
    return int(pc.sum(pc.not_equal(rows["vectorDim"], float(width))).as_py() or 0)


def _index(deck: Deck) -> dict[str, Any]:
    layout = table_layout(deck.store.location, deck.store.table(MEMORIES).name)
    indexed = {column for index in layout.indexes for column in index.columns}
    too_small = "text" not in indexed and layout.rows < ROWS_FOR_AN_INDEX
    why_not = f"Not built: {layout.rows} rows, of the {ROWS_FOR_AN_INDEX} that it takes"
    return {
        "vector": "vector" in indexed,
        "fts": "text" in indexed,
        "ftsError": why_not if too_small else None,
        "vectorRetries": 0,
        "ftsRetries": 0,
    }


def _embedder_health(deck: Deck, memories: pa.Table) -> dict[str, Any]:
    """Degraded if a capture has failed to embed since the last memory that was embedded."""
    embedded = memories.filter(pc.not_equal(memories["embeddingModel"], NOT_EMBEDDED))
    success = pc.max(embedded["timestamp"]).as_py()
    events = deck.store.snapshot(EVENTS).read(["skipReason", "timestamp"])
    failures = events.filter(is_in(events["skipReason"], _EMBEDDING_FAILURES))
    degraded = (pc.max(failures["timestamp"]).as_py() or 0) > (success or 0)
    return {
        "status": "degraded" if degraded else "healthy",
        "lastError": "The latest capture could not be embedded." if degraded else None,
        "lastSuccess": int(success) if success else None,
        "retryCount": 0,
        "fallbackActive": degraded,
    }


def _event_ttl(deck: Deck) -> dict[str, Any]:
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

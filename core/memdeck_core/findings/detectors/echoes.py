"""Finding echoes: memories captured from a reply just after the model was given their like."""

from itertools import chain

import numpy as np
import pyarrow.compute as pc

from memdeck_core.config.agent import GLOBAL
from memdeck_core.findings.context import ScanContext
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import with_progress
from memdeck_core.recalls.recalls import usage_stamps
from memdeck_core.store.arrow import Matrix, normalize
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.claims.comparing import disagreement

_STAGE = "Looking for echoes"
_COLUMNS = ["id", "scope", "timestamp", "embeddingModel", "row"]
_MAX_TURN_MILLIS = 30 * 60_000
_CLOSE_COSINE = 0.85


def find_echoes(context: ScanContext) -> list[tuple[str, str]]:
    """Return the ids of each recalled memory and of the memory that captured it again."""
    groups = _captures_with_sources(context)
    if not groups:
        return []
    indices = np.unique([row["row"] for row in chain.from_iterable(groups)])
    vectors = context.memories.snapshot.vectors.load(indices)
    links = []
    for group in with_progress(groups, _STAGE, context.progress):
        group_vectors = vectors.take(indices.searchsorted([row["row"] for row in group]))
        link = _closest_source(context, group, group_vectors)
        if link:
            links.append(link)
    return links


def _captures_with_sources(context: ScanContext) -> list[list[Row]]:
    """Return lists of an automatic capture, followed by the memories recalled just before it."""
    is_automatic = pc.match_substring(context.active["metadataJson"], '"auto-capture"')
    captured = context.active.filter(pc.fill_null(is_automatic, False)).select(_COLUMNS)
    recalled = context.memories.within()
    recalled = recalled.filter(pc.greater(recalled["lastRecalled"], 0)).select(_COLUMNS)
    if not (captured.num_rows and recalled.num_rows):
        return []

    stamps = usage_stamps(context.deck, context.progress)
    stamp_times = stamps["at"].to_numpy()
    recalled_index = pc.fill_null(pc.index_in(stamps["id"], recalled["id"]), -1).to_numpy()
    recalled_rows = recalled.to_pylist()
    groups = []
    for capture in with_progress(captured.to_pylist(), _STAGE, context.progress):
        captured_at = int(capture["timestamp"])
        start, end = stamp_times.searchsorted([captured_at - _MAX_TURN_MILLIS, captured_at])
        indices = np.unique(recalled_index[start:end]).tolist()
        injected = (recalled_rows[index] for index in indices if index >= 0)
        sources = [row for row in injected if _could_be_source(row, capture)]
        if sources:
            groups.append([capture, *sources])
    return groups


def _could_be_source(source: Row, capture: Row) -> bool:
    return (
        source["scope"] in (capture["scope"], GLOBAL)
        and source["timestamp"] < capture["timestamp"]
        and same_model(source["embeddingModel"], capture["embeddingModel"])
    )


def _closest_source(
    context: ScanContext, group: list[Row], vectors: Matrix
) -> tuple[str, str] | None:
    """Link a capture to its closest source, if that is close enough and does not disagree."""
    capture, *sources = group
    vectors = normalize(np.nan_to_num(vectors))
    cosines = vectors[1:] @ vectors[0]
    best = int(np.argmax(cosines))
    if cosines[best] < _CLOSE_COSINE:
        return None
    older, newer = context.rows([sources[best]["id"], capture["id"]])
    if disagreement(older["text"], newer["text"]):
        return None
    return older["id"], newer["id"]

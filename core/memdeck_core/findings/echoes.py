"""Memories that were captured from a reply just after the model had been given their like."""

import numpy as np
import pyarrow.compute as pc

from memdeck_core.config.agent import GLOBAL
from memdeck_core.findings.neighbours import CLOSE, Link
from memdeck_core.findings.survey import Survey
from memdeck_core.models.embedder import same_model
from memdeck_core.progress import with_progress
from memdeck_core.recalls.recalls import usage_stamps
from memdeck_core.store.arrow import Matrix, normalize
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.differences import disagreement

_STAGE = "Looking for echoes"
_LONGEST_TURN = 30 * 60_000
_COLUMNS = ["id", "scope", "timestamp", "embeddingModel", "row"]


def echoes(survey: Survey) -> list[Link]:
    """From each recalled memory to its echo. Usage stamps say when a memory was recalled."""
    captured = survey.active.filter(
        pc.fill_null(pc.match_substring(survey.active["metadataJson"], '"auto-capture"'), False)
    )
    recalled = survey.memories.within()
    recalled = recalled.filter(pc.greater(recalled["lastRecalled"], 0)).select(_COLUMNS)
    if not (captured.num_rows and recalled.num_rows):
        return []
    stamps = usage_stamps(survey.deck, survey.progress)
    times = stamps["at"].to_numpy()
    sources = recalled.to_pylist()
    stamped = pc.fill_null(pc.index_in(stamps["id"], recalled["id"]), -1).to_numpy()
    suspects = []
    for capture in with_progress(captured.select(_COLUMNS).to_pylist(), _STAGE, survey.progress):
        at = int(capture["timestamp"])
        start, end = times.searchsorted([at - _LONGEST_TURN, at])
        shown = (sources[place] for place in np.unique(stamped[start:end]).tolist() if place >= 0)
        if rivals := [source for source in shown if _could_echo(capture, source)]:
            suspects.append([capture, *rivals])
    places = np.unique(np.fromiter((row["row"] for each in suspects for row in each), np.intp))
    held = survey.memories.snapshot.vectors.load(places)
    links = (
        _closest(survey, each, held.take(places.searchsorted([row["row"] for row in each])))
        for each in with_progress(suspects, _STAGE, survey.progress)
    )
    return [link for link in links if link]


def _could_echo(capture: Row, source: Row) -> bool:
    return (
        source["scope"] in (capture["scope"], GLOBAL)
        and source["timestamp"] < capture["timestamp"]
        and same_model(source["embeddingModel"], capture["embeddingModel"])
    )


def _closest(survey: Survey, rows: list[Row], vectors: Matrix) -> Link | None:
    capture, *sources = rows
    vectors = normalize(np.nan_to_num(vectors))
    cosines = vectors[1:] @ vectors[0]
    best = int(np.argmax(cosines))
    if cosines[best] < CLOSE:
        return None
    older, newer = survey.rows([sources[best]["id"], capture["id"]])
    if disagreement(older["text"], newer["text"]):
        return None
    return Link(older["id"], newer["id"], min(float(cosines[best]), 1), None)

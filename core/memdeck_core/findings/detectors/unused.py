"""Memories that are never recalled: outranked when they were wanted, or never wanted."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.likeness import by_scope
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.errors import ModelError
from memdeck_core.findings import remedies
from memdeck_core.findings.finding import MOST_EXHIBITS, Detector, Exhibit, Finding, Fix, Severity
from memdeck_core.findings.survey import Survey
from memdeck_core.findings.usage import ENOUGH_RECALLS, chances, plan_raise
from memdeck_core.models.embedder import same_model
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.search.pairs import comparable_sets
from memdeck_core.store.arrow import Matrix, is_in
from memdeck_core.text.display import counted

_YOUNGEST = 7 * DAY
_TURNS, _QUERY_LENGTH = 100, 1000
_SHORTEST_QUESTION = 15
"""In bytes. A turn such as "go ahead" asks for nothing."""
_TIE = 0.01
_STANDS_OUT = 3.0
"""In standard deviations over a question's mean cosine, which holds for any embedding model."""


def _find(survey: Survey) -> Iterator[Finding]:
    if "recallCount" not in survey.memories.snapshot.schema.names:
        return
    for scope, rows in by_scope(survey.memories, survey.scopes):
        idle = (
            (rows["recallCount"].to_numpy() + rows["lastRecalled"].to_numpy() == 0)
            & (rows["timestamp"].to_numpy() <= survey.deck.now() - _YOUNGEST)
            & (chances(survey, scope, rows) >= ENOUGH_RECALLS)
        )
        if idle.any():
            unused = rows.filter(pa.array(idle)).sort_by(
                [("timestamp", "ascending"), ("id", "ascending")]
            )
            yield from _findings(survey, scope, rows, unused)


def _findings(survey: Survey, scope: str, rows: pa.Table, unused: pa.Table) -> Iterator[Finding]:
    ids: list[str] = unused["id"].to_pylist()
    try:
        wanted, asked = _wanted(survey, scope, rows)
        why = f"None was the best match for any of the last {counted(asked, 'question')}."
    except ModelError as error:
        wanted, why = {}, f"Whether they were outranked is unknown. {error.cause}"
    if outranked := [id_ for id_ in ids if id_ in wanted]:
        shown = remedies.exhibits(survey, outranked[: MOST_EXHIBITS // 2])
        low = unused.filter(
            pc.and_(is_in(unused["id"], outranked), pc.less(unused["importance"], 1))
        )
        raising = Fix("raise", "raise the importance", plan_raise, low["id"].to_pylist())
        yield Finding(
            kind="outranked",
            subject=scope,
            scope=scope,
            ids=outranked,
            reason=f"Never recalled, though the best match for a question: "
            f"{counted(len(outranked), 'memory')}. The plugin ranked others higher; "
            "`memdeck doctor` tries other settings.",
            severity=Severity.MEDIUM,
            weight=len(outranked),
            evidence=[e for m in shown for e in (m, Exhibit("", "question", wanted[m.id]))],
            fixes=[raising] if raising.items else [],
        )
    if rest := [id_ for id_ in ids if id_ not in wanted]:
        yield Finding(
            kind="unused",
            subject=scope,
            scope=scope,
            ids=rest,
            reason=f"Never recalled, in {ENOUGH_RECALLS} chances or more: "
            f"{counted(len(rest), 'memory')}. {why}",
            severity=Severity.LOW,
            weight=len(rest),
            evidence=remedies.exhibits(survey, rest),
            fixes=remedies.hide(survey, rest, in_bulk=False),
        )


def _wanted(survey: Survey, scope: str, rows: pa.Table) -> tuple[dict[str, str], int]:
    """For each memory that was the clear best match of a question, that question. And how many."""
    turns = islice(recent_turns(survey.deck, None if scope == GLOBAL else scope), _TURNS)
    asked: dict[str, int] = {}
    for turn in turns:
        if turn.query and len(turn.query.encode()) >= _SHORTEST_QUESTION:
            asked.setdefault(turn.query[:_QUERY_LENGTH], turn.timestamp)
    if not asked:
        raise ModelError("No question is on record.")
    model, queries = _embedded(survey, list(asked))
    rivals = survey.memories.within() if scope == GLOBAL else rows
    sets = (rivals.take(places) for places in comparable_sets(survey.memories, rivals))
    usable = next((s for s in sets if same_model(s["embeddingModel"][0].as_py(), model)), None)
    stored = survey.memories.snapshot.vectors
    if usable is None or queries.shape[1] != stored.width:
        raise ModelError(f"The memories were not embedded with {model}.")
    held = stored.load(usable["row"].to_numpy())
    cosines = queries @ held.take(np.arange(usable.num_rows)).T / held.lengths
    bar = cosines.mean(axis=1) + _STANDS_OUT * cosines.std(axis=1)
    existed = usable["timestamp"].to_numpy() <= np.array(list(asked.values()))[:, None]
    cosines = np.where(existed, cosines, -np.inf)
    best = cosines >= np.maximum(bar, cosines.max(axis=1) - _TIE)[:, None]
    questions, ids = list(asked), usable["id"].to_pylist()
    return {ids[place]: questions[turn] for turn, place in np.argwhere(best).tolist()}, len(asked)


def _embedded(survey: Survey, queries: list[str]) -> tuple[str, Matrix]:
    if (embedder := survey.deck.embedder()) is None:
        raise ModelError("Embedding is turned off.")
    # One failure is enough for a scan: every other scope would wait for the same server.
    if failures := survey.derive(_failures):
        raise failures[0]
    known: dict[int, Matrix] = survey.kept((_embedded, embedder.model))
    if new := [query for query in queries if hash(query) not in known]:
        try:
            vectors = embedder.embed(new, survey.progress, hurry=True)
        except ModelError as error:
            failures.append(ModelError("No embedder answers; `memdeck doctor` says why."))
            raise failures[0] from error
        known.update(zip(map(hash, new), vectors, strict=True))
    return embedder.model, np.stack([known[hash(query)] for query in queries])


def _failures(survey: Survey) -> list[ModelError]:
    return []


def _both(survey: Survey) -> list[Finding]:
    return list(_find(survey))


def _of_kind(kind: str) -> Detector:
    return Detector(kind, lambda survey: (f for f in survey.derive(_both) if f.kind == kind))


OUTRANKED, UNUSED = _of_kind("outranked"), _of_kind("unused")

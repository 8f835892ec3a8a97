"""Findings about how memories are used: never recalled, always recalled, or about to be pruned."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.actions.selection import by_scope, changes_for, select
from memdeck_core.clock import DAY
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Update
from memdeck_core.models.embedder import same_model
from memdeck_core.recalls.recalls import recent_turns
from memdeck_core.search.similar_pairs import comparable_sets
from memdeck_core.store.arrow import Matrix, is_in
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import capitalised, counted
from memdeck_core.text.jsontext import parse_object

_MIN_CHANCES = 20
"""With fewer recalls than this, neither being passed over nor being chosen says much."""
_MIN_AGE = 7 * DAY

_TURNS_READ = 100
_MAX_QUESTION_CHARS = 1000
_MIN_QUESTION_BYTES = 15
"""A shorter turn, such as "go ahead", asks for nothing."""
_TIED_COSINE = 0.01
_STANDS_OUT = 3.0
"""A match is clear this many standard deviations over a question's mean cosine, with any model."""

_MIN_SCOPE_FOR_CROWDING = 10
"""In a smaller scope, most memories are in most recalls for want of any others."""
_PRUNING_HORIZON = 0.05
"""How far ahead to look, as a share of the cap."""


class _QuestionEmbedder:
    """Embeds past questions for one scan, and keeps their vectors for the next."""

    def __init__(self, context: ScanContext) -> None:
        self._context = context
        self._has_failed = False

    def embed(self, questions: list[str]) -> tuple[str, Matrix]:
        """Return the model's name and the questions' vectors, or raise `ModelError`."""
        embedder = self._context.deck.embedder()
        if embedder is None:
            raise ModelError("Embedding is turned off.")
        vectors = self._context.deck.shared(_question_vectors).setdefault(embedder.model, {})
        new = [question for question in questions if hash(question) not in vectors]
        # One failure is enough for a scan: every other scope would wait for the same server.
        if new and not self._has_failed:
            try:
                matrix = embedder.embed(new, self._context.progress, hurry=True)
            except ModelError:
                self._has_failed = True
            else:
                vectors.update(zip(map(hash, new), matrix, strict=True))
        if self._has_failed:
            raise ModelError("No embedder answers; `memdeck doctor` says why.")
        return embedder.model, np.stack([vectors[hash(question)] for question in questions])


def _question_vectors(deck: Deck) -> dict[str, dict[int, Matrix]]:
    """Make the deck's cache of vectors, by the model and then by the hash of the question."""
    return {}


def find_never_recalled(context: ScanContext) -> Iterator[Finding]:
    """Find memories that are never recalled: outranked when they were wanted, or never wanted."""
    if "recallCount" not in context.memories.snapshot.schema.names:
        return
    embedder = _QuestionEmbedder(context)
    for scope, rows in by_scope(context.memories, context.scopes):
        never_recalled = rows["recallCount"].to_numpy() + rows["lastRecalled"].to_numpy() == 0
        old_enough = rows["timestamp"].to_numpy() <= context.deck.now() - _MIN_AGE
        had_chances = _chances(context, scope, rows) >= _MIN_CHANCES
        idle = rows.filter(pa.array(never_recalled & old_enough & had_chances))
        if not idle.num_rows:
            continue
        idle = idle.sort_by([("timestamp", "ascending"), ("id", "ascending")])
        try:
            questions = _recent_questions(context.deck, scope)
            rivals = context.memories.within() if scope == GLOBAL else rows
            question_by_id = _best_matches(context.memories, rivals, questions, embedder)
            asked = counted(len(questions), "question")
            why = f"None was the best match for any of the last {asked}."
        except ModelError as error:
            question_by_id = {}
            why = f"Whether they were outranked is unknown. {error.cause}"
        outranked = idle.filter(is_in(idle["id"], list(question_by_id)))
        if outranked.num_rows:
            yield _outranked_finding(context, scope, outranked, question_by_id)
        unused_ids = [id_ for id_ in idle["id"].to_pylist() if id_ not in question_by_id]
        if unused_ids:
            yield _unused_finding(context, scope, unused_ids, why)


def _recent_questions(deck: Deck, scope: str) -> dict[str, int]:
    """Return the latest questions asked in a scope, each with when it was last asked."""
    questions: dict[str, int] = {}
    for turn in islice(recent_turns(deck, None if scope == GLOBAL else scope), _TURNS_READ):
        if turn.query and len(turn.query.encode()) >= _MIN_QUESTION_BYTES:
            questions.setdefault(turn.query[:_MAX_QUESTION_CHARS], turn.timestamp)
    return questions


def _best_matches(
    memories: Memories, rivals: pa.Table, questions: dict[str, int], embedder: _QuestionEmbedder
) -> dict[str, str]:
    """Return, for each memory that was the clear best match of a question, that question."""
    if not questions:
        raise ModelError("No question is on record.")
    texts = list(questions)
    model, question_vectors = embedder.embed(texts)
    groups = (rivals.take(indices) for indices in comparable_sets(memories, rivals))
    rows = next(
        (group for group in groups if same_model(group["embeddingModel"][0].as_py(), model)), None
    )
    stored = memories.snapshot.vectors
    if rows is None or question_vectors.shape[1] != stored.width:
        raise ModelError(f"The memories were not embedded with {model}.")

    vectors = stored.load(rows["row"].to_numpy())
    cosines = question_vectors @ vectors.take(np.arange(rows.num_rows)).T / vectors.lengths
    clear_match = cosines.mean(axis=1) + _STANDS_OUT * cosines.std(axis=1)
    asked_at = np.array(list(questions.values()))
    existed_then = rows["timestamp"].to_numpy() <= asked_at[:, None]
    cosines = np.where(existed_then, cosines, -np.inf)
    threshold = np.maximum(clear_match, cosines.max(axis=1) - _TIED_COSINE)
    ids = rows["id"].to_pylist()
    matches = np.argwhere(cosines >= threshold[:, None]).tolist()
    return {ids[row]: texts[question] for question, row in matches}


def _outranked_finding(
    context: ScanContext, scope: str, rows: pa.Table, question_by_id: dict[str, str]
) -> Finding:
    ids = rows["id"].to_pylist()
    evidence = []
    for memory in context.evidence(ids[: MAX_EVIDENCE // 2]):
        evidence += [memory, EvidenceItem("", "question", question_by_id[memory.id])]
    raisable_ids = rows["id"].filter(pc.less(rows["importance"], 1)).to_pylist()
    fix = FindingFix("raise", "raise the importance", _plan_raise, raisable_ids)
    reason = (
        f"Never recalled, though the best match for a question: {counted(len(ids), 'memory')}. "
        f"{capitalised(context.deck.agent.component)} ranked others higher; "
        "`memdeck doctor` tries other settings."
    )
    return Finding(
        kind="outranked",
        subject=scope,
        scope=scope,
        ids=ids,
        reason=reason,
        severity=Severity.MEDIUM,
        weight=len(ids),
        evidence=evidence,
        fixes=[fix] if raisable_ids else [],
    )


def _unused_finding(context: ScanContext, scope: str, ids: list[str], why: str) -> Finding:
    count = counted(len(ids), "memory")
    return Finding(
        kind="unused",
        subject=scope,
        scope=scope,
        ids=ids,
        reason=f"Never recalled, in {_MIN_CHANCES} chances or more: {count}. {why}",
        severity=Severity.LOW,
        weight=len(ids),
        evidence=context.evidence(ids),
        fixes=context.removal_fixes(ids, in_bulk=False),
    )


def find_crowding(context: ScanContext) -> Iterator[Finding]:
    """Find memories that take a place in most recalls, whatever was asked."""
    for scope, rows in by_scope(context.memories, context.scopes):
        if rows.num_rows < _MIN_SCOPE_FOR_CROWDING:
            continue
        chances = _chances(context, scope, rows)
        # The counter also takes in manual searches, and recalls whose events have expired.
        recalled = np.minimum(rows["recallCount"].to_numpy(), chances)
        is_crowding = (chances >= _MIN_CHANCES) & (2 * recalled > chances)
        for index in np.flatnonzero(is_crowding).tolist():
            ids = [rows["id"][index].as_py()]
            fixes = context.removal_fixes(ids, in_bulk=False)
            if rows["importance"][index].as_py() > 0:
                fixes.insert(0, FindingFix("lower", "lower its importance", _plan_lower, ids))
            yield Finding(
                kind="crowding",
                subject=ids[0],
                scope=scope,
                ids=ids,
                reason=f"It was in about {recalled[index]:,.0f} of the {chances[index]:,} recalls "
                "since it was stored, which leaves less room for the rest.",
                severity=Severity.LOW,
                weight=float(recalled[index] / chances[index]),
                evidence=context.evidence(ids),
                fixes=fixes,
            )


def find_pruning(context: ScanContext) -> Iterator[Finding]:
    """Find the memories that the agent will delete next, to keep a scope under its cap."""
    cap = context.deck.settings.agent.max_entries_per_scope
    horizon = max(1, round(cap * _PRUNING_HORIZON))
    # The agent counts the rows that it can see, so an id with two of them counts twice.
    all_rows = context.memories.rows
    counts = all_rows["scope"].filter(all_rows["visible"]).value_counts().to_pylist()
    sizes = {count["values"]: count["counts"] for count in counts}
    for scope, rows in by_scope(context.memories, context.scopes):
        size = sizes.get(scope, 0)
        excess = size + horizon - cap
        if excess <= 0:
            continue
        visible = rows.filter(rows["visible"]).select(
            ["id", "timestamp", "metadataJson", "recallCount"]
        )
        doomed = sorted(visible.to_pylist(), key=_pruning_order)[:excess]
        ids = [row["id"] for row in doomed]
        in_use = [row for row in doomed if row["recallCount"] > 0]
        yield Finding(
            kind="pruning",
            subject=f"{scope} {cap}",
            scope=scope,
            ids=ids,
            reason=f"The scope holds {size:,} of at most {cap:,}. "
            f"Within {counted(horizon, 'capture')} {context.deck.agent.component} deletes "
            f"{counted(len(ids), 'memory')} for good, {len(in_use):,} of them in use. "
            "Raise maxEntriesPerScope, clear out others, or set these aside yourself.",
            severity=Severity.HIGH if size >= cap else Severity.MEDIUM,
            weight=len(ids),
            evidence=context.evidence(ids),
            fixes=context.removal_fixes(ids, in_bulk=False),
        )


def _pruning_order(row: Row) -> tuple[bool, float]:
    """Return the sort key: rows that were flagged as duplicates go first, and then the oldest."""
    is_flagged = (parse_object(row["metadataJson"]) or {}).get("isPotentialDuplicate") is True
    return not is_flagged, row["timestamp"]


def _chances(context: ScanContext, scope: str, rows: pa.Table) -> NDArray[np.intp]:
    """Count, for each row, the recalls that searched its scope after it was stored."""
    recalls = context.recalls
    if scope != GLOBAL or not context.deck.settings.agent.include_global_scope:
        recalls = recalls.filter(pc.equal(recalls["scope"], scope))
    times: NDArray[np.int64] = recalls["at"].to_numpy()
    earlier: NDArray[np.intp] = times.searchsorted(rows["timestamp"].to_numpy())
    return len(times) - earlier


def _plan_raise(deck: Deck, ids: Sequence[str]) -> Plan:
    return _plan_importance(deck, ids, "raise", 1.0)


def _plan_lower(deck: Deck, ids: Sequence[str]) -> Plan:
    return _plan_importance(deck, ids, "lower", 0.0)


def _plan_importance(deck: Deck, ids: Sequence[str], verb: str, importance: float) -> Plan:
    memories = deck.memories()
    rows = select(memories, ids)
    values = {id_: {"importance": importance} for id_ in rows["id"].to_pylist()}
    return Plan(
        kind="reweigh",
        title=f"{verb.capitalize()} the importance of {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, verb, {"importance": importance}),
        operation=RowChanges([Update(MEMORIES, values)], basis=memories),
        notes=[_effect_of_importance(deck)],
    )


def _effect_of_importance(deck: Deck) -> str:
    ranking = deck.agent.ranking
    if ranking is None:
        return deck.agent.not_available("The effect of importance on the agent's ranking")
    weight = ranking.importance_weight
    component = capitalised(deck.agent.component)
    return f"{component} multiplies a memory's score by 1 + {weight:g} × its importance."

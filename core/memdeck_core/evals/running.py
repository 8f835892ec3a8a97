"""Running a pack: asking its cases, marking the answers, and saving the run's summary."""

import dataclasses
import hashlib
import json
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import fmean
from zipfile import BadZipFile

import numpy as np

from memdeck_core.clock import to_datetime
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, ModelError
from memdeck_core.evals.files import EvalStore, make_folder, write_json
from memdeck_core.evals.formats import (
    GIVEN,
    METRICS,
    Case,
    CaseResult,
    PackMemory,
    Run,
    millis_of,
    moment_of,
)
from memdeck_core.evals.packs import Pack
from memdeck_core.evals.setups import (
    ReturnedMemory,
    Setup,
    SetupAnswer,
    answer,
    embedding_failures,
)
from memdeck_core.models.embedder import Embedder
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import resolve_scope
from memdeck_core.search.engine import SearchOptions, search_memories
from memdeck_core.search.filters import Filters, attribute_row
from memdeck_core.search.query import Query
from memdeck_core.search.results import SearchResults
from memdeck_core.search.surfacing import Situation, look_around
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.history import snapshot_at
from memdeck_core.store.memories import NOT_EMBEDDED, Memories
from memdeck_core.store.output import atomic_write
from memdeck_core.store.store import Store
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.store.tables.spec import VECTOR
from memdeck_core.text.display import counted

_SURFACED_THAT_COUNT = 3
_MAX_FAILURES_NOTED = 3

Expectations = set[tuple[str, str]]
"""Things that a case expects, each as ("id", an id) or as ("signal", a signal)."""


class Bench:
    """A bench asks a pack's cases of one fixed version of the memories.

    Its clock stands at the newest memory, or at the time that a case gives. That clock is shared
    by all cases, so only one thread may use a bench.
    """

    def __init__(
        self, deck: Deck, pack: Pack, memories: Memories, queries: dict[str, Query]
    ) -> None:
        self.pack = pack
        self.memories = memories
        self._queries = queries
        times = memories.rows["timestamp"].to_numpy()
        self._newest_time = int(np.max(times[times <= deck.now()], initial=0))
        self._now = self._newest_time
        self._deck = Deck(deck.settings, clock=lambda: self._now, store=deck.store)
        self._scopes = _resolve_scopes(deck, pack, memories)

    def query(self, case: Case) -> Query:
        """Return the case's prompt with its vector."""
        return self._queries[case.prompt]

    def ask(self, case: Case, setup: Setup) -> SetupAnswer:
        """Return what the setup gives for the case: search results, or what it would mention."""
        if case.proactive and setup.agent_overrides is None:
            situation = self.look_around(case, setup)
            failures = embedding_failures(self._deck, situation.results)
            return SetupAnswer(mentioned(situation, setup), failures)
        options = self._prepare(case, setup)
        return answer(self._deck, self.query(case), self._scopes[case.scope], setup, **options)

    def search(self, case: Case, setup: Setup) -> SearchResults:
        """Return memdeck's search for the case, with its whole ranking."""
        options = self._prepare(case, setup)
        return search_memories(self._deck, self.query(case), self._scopes[case.scope], **options)

    def look_around(self, case: Case, setup: Setup) -> Situation:
        """Return the memories near the case's prompt, taken as a context."""
        options = self._prepare(case, setup)
        return look_around(self._deck, self.query(case), self._scopes[case.scope], **options)

    def results(
        self, cases: Sequence[Case], setup: Setup, stage: str, progress: Progress
    ) -> list[CaseResult]:
        """Ask and mark the cases. Raise if a model fails, as figures without it do not compare."""
        results = []
        for done, case in enumerate(cases):
            progress(stage, done, len(cases))
            reply = self.ask(case, setup)
            if reply.failures:
                raise ModelError(" ".join(reply.failures))
            results.append(mark(case, reply.returned))
        return results

    def _prepare(self, case: Case, setup: Setup) -> SearchOptions:
        """Set the clock to the case's time, and return the options for its search."""
        until = millis_of(case.asked_at) if case.asked_at else None
        self._now = self._newest_time if until is None else until
        return SearchOptions(
            limit=self.pack.k,
            memories=self.memories,
            filters=Filters(until=until),
            ranker=setup.ranker,
            stages=setup.stages,
        )


def run_pack(
    deck: Deck,
    store: EvalStore,
    pack: Pack,
    setup: Setup,
    progress: Progress = no_progress,
    *,
    version: int | None = None,
    git_ref: str | None = None,
) -> Run:
    """Run a pack and save the summary.

    The run is `partial` if a model failed. A run that is cancelled leaves nothing behind.
    """
    started = deck.now()
    cases = pack.manifest.cases
    results = []
    latencies = []
    failures: list[str] = []
    with open_bench(deck, pack, version, progress) as bench:
        for done, case in enumerate(cases):
            progress("Running cases", done, len(cases))
            start = time.perf_counter()
            reply = bench.ask(case, setup)
            latencies.append(1000 * (time.perf_counter() - start))
            results.append(mark(case, reply.returned))
            failures += reply.failures
        distinct_failures = list(dict.fromkeys(failures))
        notes = distinct_failures[:_MAX_FAILURES_NOTED] + _caveats(bench, results)
    path = _new_run_path(store, pack, started)
    embedder = deck.embedder()
    verdicts = [result.passed for result in results]
    run = Run(
        schema_version=1,
        run_id=path.stem,
        benchmark_id=pack.manifest.benchmark_id,
        status="partial" if failures else "completed",
        started_at=moment_of(started),
        completed_at=moment_of(deck.now()),
        total_cases=len(cases),
        passed_cases=verdicts.count(True),
        failed_cases=verdicts.count(False),
        metrics=averages(results),
        notes=" ".join(notes),
        git_ref=git_ref,
        k=pack.k,
        pack_digest=pack.digest,
        store_version=bench.memories.snapshot.version if pack.memories is None else None,
        model=embedder.model if embedder else None,
        setup=setup.name,
        latency_ms=_percentiles(latencies),
        case_results=results,
    )
    store.record_use(deck)
    write_json(path, run.to_json())
    return run


@contextmanager
def open_bench(
    deck: Deck, pack: Pack, version: int | None = None, progress: Progress = no_progress
) -> Iterator[Bench]:
    """Open a bench on the pack's own memories, or if it has none on a version of the store."""
    if pack.memories is None:
        deck.store.check()
        table = deck.store.table(MEMORIES)
        snapshot = table.snapshot() if version is None else snapshot_at(table, version)
        yield Bench(deck, pack, snapshot.derive(Memories), _embed_prompts(deck, pack, progress))
        return
    with tempfile.TemporaryDirectory(prefix="memdeck-") as scratch:
        name = pack.manifest.benchmark_id
        pack_deck = _build_store(deck, name, pack.memories, scratch, progress)
        yield Bench(pack_deck, pack, pack_deck.memories(), _embed_prompts(deck, pack, progress))


def mentioned(situation: Situation, setup: Setup) -> list[ReturnedMemory]:
    """Return what the setup would mention in a situation. All of it reaches the agent."""
    surfaced = situation.worth_mentioning(setup.ranker.surfacing, _SURFACED_THAT_COUNT)
    return [ReturnedMemory.of(memory.hit, is_given=True) for memory in surfaced]


def mark(case: Case, returned: Sequence[ReturnedMemory]) -> CaseResult:
    """Mark an answer, which is already cut to k, by what the agent would be given."""
    met = [expectations_met(case, memory.id, memory.text) for memory in returned]
    rank = next((rank for rank, expectations in enumerate(met, 1) if expectations), None)
    given_ids = [memory.id for memory in returned if memory.is_given]
    forbidden_hits = [id_ for id_ in given_ids if id_ in (case.forbidden_ids or ())]
    checks = []
    figures: dict[str, float] = {}
    if case.expected_count:
        is_given = any(each for each, memory in zip(met, returned, strict=True) if memory.is_given)
        checks.append(is_given)
        if not case.proactive:
            figures[GIVEN] = 1.0 if is_given else 0.0
    if case.forbidden_ids:
        checks.append(not forbidden_hits)
    if case.expect_nothing:
        checks.append(not given_ids)
        figures["rightSilenceRate"] = 0.0 if given_ids else 1.0
    if not case.proactive:
        figures |= _search_figures(case, met, rank, forbidden_hits)
    elif checks:
        figures |= _surfacing_figures(case, met[:_SURFACED_THAT_COUNT])
        figures["antiNoise"] = 0.0 if forbidden_hits else 1.0
    return CaseResult(
        id=case.id,
        passed=all(checks) if checks else None,
        returned_ids=[memory.id for memory in returned],
        rank=rank,
        forbidden_hits=forbidden_hits,
        figures=figures,
    )


def expectations_met(case: Case, memory_id: str, text: str) -> Expectations:
    """Return those of the case's expectations that one memory meets."""
    met: Expectations = set()
    if memory_id in (case.expected_ids or ()):
        met.add(("id", memory_id))
    if case.expected_signals:
        folded_text = fold(text)
        for signal in case.expected_signals:
            if signal == memory_id or fold(signal) in folded_text:
                met.add(("signal", signal))
    return met


def averages(results: Iterable[CaseResult]) -> dict[str, float]:
    """Average each metric over the cases that it applies to, leaving out those with none."""
    all_figures = [result.figures for result in results]
    means = {}
    for name in METRICS:
        values = [figures[name] for figures in all_figures if name in figures]
        if values:
            means[name] = round(fmean(values), 6)
    return means


def fold(text: str) -> str:
    """Return the text without differences of letter case and spacing."""
    return " ".join(text.casefold().split())


def _search_figures(
    case: Case, met: list[Expectations], rank: int | None, forbidden_hits: list[str]
) -> dict[str, float]:
    figures = {}
    if case.forbidden_ids:
        figures["forbiddenHitRate"] = 1.0 if forbidden_hits else 0.0
    if case.expected_count:
        figures["recallAtK"] = _recall(case, met)
        figures["recallPrecisionAtK"] = _precision(met)
        figures["hitAt1"] = 1.0 if rank == 1 else 0.0
        figures["mrr"] = 1 / rank if rank else 0.0
    return figures


def _surfacing_figures(case: Case, met: list[Expectations]) -> dict[str, float]:
    if case.expected_count:
        precision = _precision(met)
        recall = _recall(case, met)
    elif case.expect_nothing:
        precision = 0.0 if met else 1.0
        recall = 1.0
    else:
        return {}
    f1 = 2 * precision * recall / (precision + recall) if precision else 0.0
    return {"surfacingPrecision": precision, "surfacingRecall": recall, "surfacingF1": f1}


def _precision(met: list[Expectations]) -> float:
    return sum(1 for expectations in met if expectations) / max(len(met), 1)


def _recall(case: Case, met: list[Expectations]) -> float:
    return len(set().union(*met)) / case.expected_count


def _percentiles(latencies: list[float]) -> dict[str, float]:
    if not latencies:
        return {}
    return {f"p{share}": round(float(np.percentile(latencies, share)), 2) for share in (50, 95)}


def _caveats(bench: Bench, results: list[CaseResult]) -> list[str]:
    """Return the notes that a reader needs in order to trust the run's figures."""
    notes = []
    unchecked = [result for result in results if result.passed is None]
    if unchecked:
        cases = counted(len(unchecked), "case")
        notes.append(f"Neither passed nor failed, having nothing to check: {cases}.")
    expected_ids = {id_ for case in bench.pack.manifest.cases for id_ in case.expected_ids or ()}
    missing_ids = expected_ids.difference(bench.memories.within()["id"].to_pylist())
    if missing_ids:
        memories = counted(len(missing_ids), "memory")
        notes.append(f"Expected but not active, and so counted as missed: {memories}.")
    return notes


def _new_run_path(store: EvalStore, pack: Pack, started: int) -> Path:
    """Return an unused path. Names sort in the order of their runs, even if the clock stands."""
    moment = to_datetime(started)
    folder = store.runs / f"{moment:%Y-%m-%d}"
    stem = f"{pack.manifest.benchmark_id[:48]}-{moment:%Y%m%d-%H%M%S}"
    paths = (folder / f"{stem}-{number:03}.json" for number in count(1))
    return next(path for path in paths if not path.exists())


def _resolve_scopes(deck: Deck, pack: Pack, memories: Memories) -> dict[str | None, str | None]:
    """Map the scopes that the cases name to those to search. None means all, or the only one."""
    stored = memories.table["scope"].unique().to_pylist()
    scopes: dict[str | None, str | None] = {None: stored[0] if len(stored) == 1 else None}
    for name in {case.scope for case in pack.manifest.cases if case.scope}:
        is_scope_id = name in stored or pack.memories is not None
        scopes[name] = name if is_scope_id else resolve_scope(deck, name, allow_new=True)
    return scopes


def _embed_prompts(deck: Deck, pack: Pack, progress: Progress) -> dict[str, Query]:
    """Return a query for each prompt. If embedding fails, each has a notice instead of a vector."""
    prompts = list(dict.fromkeys(case.prompt for case in pack.manifest.cases))
    embedder = deck.embedder() if prompts else None
    if embedder is None:
        return {prompt: Query(prompt, notice="Embedding is turned off.") for prompt in prompts}
    try:
        vectors = embedder.embed(prompts, progress)
    except ModelError as error:
        notice = f"Searched by words alone. {error}"
        return {prompt: Query(prompt, notice=notice) for prompt in prompts}
    pairs = zip(prompts, vectors, strict=True)
    return {prompt: Query(prompt, vector, embedder.model) for prompt, vector in pairs}


def _build_store(
    deck: Deck, name: str, memories: Sequence[PackMemory], folder: str, progress: Progress
) -> Deck:
    """Put a pack's memories into a throwaway store, with the deck's settings and model."""
    embedder = deck.embedder()
    texts = [memory.text for memory in memories]
    if embedder and texts:
        vectors = _embed_with_cache(deck, embedder, name, texts, progress)
    else:
        vectors = np.zeros((len(texts), 1), np.float32)
    rows = [
        {
            **memory.model_dump(include={"id", "text", "scope", "timestamp", "status"}),
            "sourceSessionId": memory.session,
            VECTOR: vector,
            "vectorDim": len(vector),
            "embeddingModel": embedder.model if embedder else NOT_EMBEDDED,
        }
        for memory, vector in zip(memories, vectors, strict=True)
    ]
    attribute_rows = [
        attribute_row(memory.id, memory.kind or "", memory.labels or ())
        for memory in memories
        if memory.kind or memory.labels
    ]
    settings = dataclasses.replace(deck.settings, store=folder, read_only=False)
    pack_deck = Deck(settings, store=Store(folder))  # A Lance store, whatever the agent's is.
    pack_deck.store.create(vectors.shape[1])
    if rows:
        pack_deck.store.table(MEMORIES).append(rows)
    if attribute_rows:
        pack_deck.store.table(ATTRIBUTES).append(attribute_rows)
    return pack_deck


def _embed_with_cache(
    deck: Deck, embedder: Embedder, name: str, texts: list[str], progress: Progress
) -> Matrix:
    """Embed a pack's memories, or reuse the vectors of its last run if nothing has changed."""
    path = deck.settings.cache_dir / f"evals-{_digest(name)}.npz"
    key = _digest([embedder.model, texts])
    with suppress(OSError, ValueError, KeyError, EOFError, BadZipFile), path.open("rb") as cached:
        vectors: Matrix = np.load(cached)[key]
        return vectors
    vectors = embedder.embed(texts, progress)
    with suppress(MemdeckError):
        make_folder(path.parent)
        with atomic_write(path) as file:
            np.savez(file, allow_pickle=False, **{key: vectors})
    return vectors


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:24]

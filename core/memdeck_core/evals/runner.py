"""Running a pack, and keeping the summary."""

import time
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from memdeck_core.clock import to_datetime
from memdeck_core.deck import Deck
from memdeck_core.evals.bench import Bench, open_bench
from memdeck_core.evals.fields import moment_of
from memdeck_core.evals.files import write_json
from memdeck_core.evals.formats import CaseResult, Run
from memdeck_core.evals.layout import EvalStore
from memdeck_core.evals.packs import Pack
from memdeck_core.evals.scoring import averages, mark
from memdeck_core.evals.setups import Setup
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import counted

_MOST_FAILURES_NOTED = 3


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
    """The run is `partial` if a model failed. One that is cancelled leaves nothing."""
    started, cases = deck.now(), pack.manifest.cases
    results, spent, failures = [], [], dict[str, None]()
    with open_bench(deck, pack, version, progress) as bench:
        for done, case in enumerate(cases):
            progress("Running cases", done, len(cases))
            began = time.perf_counter()
            given = bench.ask(case, setup)
            spent.append(1000 * (time.perf_counter() - began))
            results.append(mark(case, given.returned))
            failures |= dict.fromkeys(given.failures)
        notes = [*list(failures)[:_MOST_FAILURES_NOTED], *_caveats(bench, results)]
    path, embedder = _free_path(store, pack, started), deck.embedder()
    run = Run(
        schema_version=1,
        run_id=path.stem,
        benchmark_id=pack.manifest.benchmark_id,
        status="partial" if failures else "completed",
        started_at=moment_of(started),
        completed_at=moment_of(deck.now()),
        total_cases=len(cases),
        passed_cases=sum(result.passed is True for result in results),
        failed_cases=sum(result.passed is False for result in results),
        metrics=averages(results),
        notes=" ".join(notes),
        git_ref=git_ref,
        k=pack.k,
        pack_digest=pack.digest,
        store_version=bench.memories.snapshot.version if pack.memories is None else None,
        model=embedder.model if embedder else None,
        setup=setup.name,
        latency_ms={f"p{p}": round(float(np.percentile(spent, p)), 2) for p in (50, 95) if spent},
        case_results=results,
    )
    store.record_use(deck)
    write_json(path, run.to_json())
    return run


def _caveats(bench: Bench, results: list[CaseResult]) -> Iterator[str]:
    if unmarked := sum(result.passed is None for result in results):
        yield f"Neither passed nor failed, having nothing to check: {counted(unmarked, 'case')}."
    expected = {id_ for case in bench.pack.manifest.cases for id_ in case.expected_ids or ()}
    if gone := len(expected.difference(bench.memories.within()["id"].to_pylist())):
        yield f"Expected but not active, and so counted as missed: {counted(gone, 'memory')}."


def _free_path(store: EvalStore, pack: Pack, started: int) -> Path:
    """Ids sort in the order of their runs, even under a clock that stands still."""
    moment = to_datetime(started)
    stem = f"{pack.manifest.benchmark_id[:48]}-{moment:%Y%m%d-%H%M%S}"
    paths = (store.runs / f"{moment:%Y-%m-%d}" / f"{stem}-{n:03}.json" for n in count(1))
    return next(path for path in paths if not path.exists())

"""Search and close pairs through Lance's indexes, beside the exact ones.

    python -m tests.benchmarks.indexed crossover [--rows 10000 30000 100000 300000]
    python -m tests.benchmarks.indexed recall --rows 1000000
    python -m tests.benchmarks.indexed pairs --rows 1000000

`--real` takes 30,000 real sentences and embeddings. `--folder` keeps the stores for the next run.
`--tuning` asks the queries on which the search's constants were chosen, and no others.
Times are processor time, which other work on the machine disturbs less.
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest.mock import patch

import numpy as np

from memdeck_core.actions.maintenance import plan_reindex
from memdeck_core.journal.applying import apply
from memdeck_core.search import Filters, indexed, search_memories, similar_pairs
from memdeck_core.search.query import Query
from memdeck_core.search.results import INDEXES
from memdeck_core.search.scoring import Weights
from memdeck_core.store.indexes import Indexes
from memdeck_core.store.memories import without_texts
from memdeck_core.store.tables.common import MEMORIES
from tests.benchmarks.indexed_stores import (
    LARGE_SCOPE,
    START,
    Docstrings,
    Language,
    fill,
    open_deck,
)
from tests.benchmarks.table.processes import peak_megabytes

NEVER = 10**12
MILLION = 1_000_000
VECTORS_ALONE = Weights(
    words=0, identifier=0, from_previous=0, from_nearby=0, recency=0, importance=0
)
ROWS_PAIRED_EXACTLY = 100_000


def prepared(root, source, rows):
    folder = root / f"{type(source).__name__.lower()}-{rows}"
    deck = open_deck(folder)
    if not folder.exists():
        fill(deck, source, rows)
    if not deck.store.snapshot(MEMORIES).derive(Indexes).usable:
        seconds, _ = timed(apply, deck, plan_reindex(deck))
        print(f"Indexing {rows:,} rows took {seconds:.0f} s.")
    return folder


def timed(call, *arguments, **options):
    start = time.process_time()
    result = call(*arguments, **options)
    return time.process_time() - start, result


def cases(queries, rows):
    """For each title: the queries, the scope and the options."""
    newest = Filters(since=START + 900 * rows)
    return {
        "Final ranking, whole store": (queries, None, {}),
        "Vectors alone, whole store": (queries, None, {"weights": VECTORS_ALONE}),
        "Words alone, whole store": ([Query(query.text) for query in queries], None, {}),
        "Final ranking, a scope of 70%": (queries, LARGE_SCOPE, {}),
        "Final ranking, the newest 10%": (queries, None, {"filters": newest}),
    }


def top_tens(deck, queries, scope, options):
    """Each query's hits with their verdicts, the median time, and whether indexes were used."""
    tops = []
    times = []
    used = set()
    for query in queries:
        seconds, found = timed(search_memories, deck, query, scope, **options)
        tops.append({hit.id: hit.relevant for hit in found.hits})
        times.append(seconds)
        used.add(INDEXES in found.stages)
    [through_indexes] = used
    return tops, statistics.median(times), through_indexes


def recall(folder, source, rows, arguments):
    exact, approximate = (open_deck(folder, SEARCH_INDEXED_FROM=size) for size in (NEVER, 1))
    queries = source.queries(arguments.queries, seed=0 if arguments.tuning else 1)
    # In a small store every cell would be looked into. This keeps the share that a million get.
    compared = indexed.ROWS_COMPARED * (rows / MILLION if arguments.real else 1)
    for title, case in cases(queries, rows).items():
        truths, slow, used_by_exact = top_tens(exact, *case)
        with patch.object(indexed, "ROWS_COMPARED", compared):
            tops, fast, used = top_tens(approximate, *case)
        assert used
        assert not used_by_exact
        both = [(truth, top) for truth, top in zip(truths, tops, strict=True) if truth]
        recalls = np.array([len(truth.keys() & top) / len(truth) for truth, top in both])
        agreed = [truth[id_] == top[id_] for truth, top in both for id_ in truth.keys() & top]
        print(
            f"{title}: recall {recalls.mean():.3f} ± {recalls.std() / len(recalls) ** 0.5:.3f}, "
            f"same verdict {np.mean(agreed):.3f}; {fast * 1000:.0f} ms, exact {slow * 1000:.0f} ms",
            flush=True,
        )


def pair_recall(folder, source, rows, arguments):
    """All rows go through the index. It is judged on the first, whose every pair is known."""
    memories = open_deck(folder).store.snapshot(MEMORIES).derive(without_texts)
    every = memories.rows
    known = min(rows, ROWS_PAIRED_EXACTLY)
    for threshold in arguments.thresholds:
        with patch.object(similar_pairs, "INDEXED_FROM", NEVER):
            slow, truth = timed(pairs_among, memories, every[:known], threshold, known)
        with patch.object(similar_pairs, "INDEXED_FROM", 1):
            assert similar_pairs.approximation_notice(memories, every)
            fast, found = timed(pairs_among, memories, every, threshold, known)
        print(
            f"Cosine {threshold}: {len(truth & found):,} of {len(truth):,} pairs; "
            f"{fast:.1f} s for {rows:,} rows, exact {slow:.1f} s for {known:,}",
            flush=True,
        )


def pairs_among(memories, rows, threshold, below):
    found = set()
    for first, second, _ in similar_pairs.close_pairs(memories, rows, threshold):
        found.update(zip(*(end[second < below].tolist() for end in (first, second)), strict=True))
    return found


def crossover(folder, source, rows, arguments):
    queries = source.queries(21, seed=1)
    spawn = multiprocessing.get_context("spawn")
    for title, size in (("exact", NEVER), ("indexed", 1)):
        with ProcessPoolExecutor(1, spawn) as pool:
            first, warm, again, peak = pool.submit(in_a_process, folder, size, queries).result()
        print(
            f"{rows:,} rows, {title}: first search {first:.2f} s, warm {warm * 1000:.0f} ms, "
            f"after a commit {again * 1000:.0f} ms, peak memory {peak:,.0f} MB",
            flush=True,
        )


def in_a_process(folder, size, queries):
    deck = open_deck(folder, SEARCH_INDEXED_FROM=size)
    first, _ = timed(search_memories, deck, queries[0], None)
    _, warm, _ = top_tens(deck, queries[1:], None, {})
    table = deck.store.table(MEMORIES)
    again = []
    for query in queries[:3]:
        row = {"id": "late", "text": query.text, "vector": query.vector}
        table.append([{**row, "embeddingModel": query.model}])
        again.append(timed(search_memories, deck, query, None)[0])
        table.delete(["late"])
    return first, warm, statistics.median(again), peak_megabytes()


if __name__ == "__main__":
    measures = {"crossover": crossover, "recall": recall, "pairs": pair_recall}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000, 30_000, 100_000, 300_000])
    parser.add_argument("--queries", type=int, default=200)
    parser.add_argument("--thresholds", type=float, nargs="+", default=[0.95])
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = arguments.folder or Path(scratch)
        source = Docstrings(root / "real") if arguments.real else Language()
        for rows in [30_000] if arguments.real else arguments.rows:
            measures[arguments.measure](prepared(root, source, rows), source, rows, arguments)

"""The search for close pairs against a plain blocked matrix product, and a whole scan.

python -m tests.benchmarks.findings.speed [ROWS]
"""

import random
import sys
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.findings.scan import scan
from memdeck_core.search.similar_pairs import pairs_above
from tests.support.stores import add_memories, make_deck


def plain(vectors, threshold):
    blocks = range(0, len(vectors), 1024)
    products = (vectors[top : top + 1024] @ vectors[top:].T for top in blocks)
    return sum(
        int(np.count_nonzero(i < j)) for i, j in (np.nonzero(p >= threshold) for p in products)
    )


def ours(vectors, threshold):
    return sum(len(pairs.first) for pairs in pairs_above(vectors, threshold))


def cpu_time(work, *arguments):
    start = time.process_time()
    return work(*arguments), time.process_time() - start


def peak_memory(work, *arguments):
    tracemalloc.start()
    work(*arguments)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def compare_pairs(count):
    source = np.random.default_rng(0)
    vectors = source.normal(size=(count, 384)).astype(np.float32)
    vectors[-300:] = vectors[:300] + 0.2 * vectors[-300:]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    (expected, theirs), (found, mine) = (cpu_time(work, vectors, 0.95) for work in (plain, ours))
    assert found == expected
    memory = peak_memory(ours, vectors, 0.95) / peak_memory(plain, vectors, 0.95)
    print(f"{found} pairs in {count:,} rows: {mine / theirs:.2f} of the CPU time ({mine:.1f} s)")
    print(f"and {memory:.2f} of the peak memory of a plain blocked product")


def time_a_store(count, folder):
    source = random.Random(0)
    words = ["".join(source.choices("etaoinshrdlucmfw", k=7)) for _ in range(20_000)]
    texts = [f"The {' '.join(source.choices(words, k=16))}." for _ in range(count - 800)]
    deck = make_deck(folder)
    add_memories(deck, *texts, *[texts[0]] * 800)
    print(f"consolidate's plan: {cpu_time(plan_consolidate, deck, None)[1]:.1f} s")
    print(f"first scan: {cpu_time(scan, deck)[1]:.1f} s, next: {cpu_time(scan, deck)[1]:.1f} s")


if __name__ == "__main__":
    rows = int(sys.argv[1]) if sys.argv[1:] else 30_000
    compare_pairs(rows)
    with tempfile.TemporaryDirectory() as scratch:
        time_a_store(rows, Path(scratch) / "store")

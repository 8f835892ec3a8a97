"""Scans of two sizes, and consolidation's search for close pairs against a plain matrix product.

python -m tests.benchmarks.findings.speed [ROWS]
"""

import argparse
import os
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

import numpy as np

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


def made_up_notes(count):
    """Notes from the training texts' words, of which some are repeated and some updated."""
    source = random.Random(0)
    words = (Path(__file__).parent / "training" / "good.txt").read_text("utf-8").split()
    words = [word.lower() for word in words if word.isascii() and word.isalpha()]
    names = ["".join(source.choices("etaoinshrdlucmfw", k=7)) for _ in range(count // 3)]
    notes = []
    for _ in range(count):
        sentence = " ".join([*source.choices(words, k=12), *source.choices(names, k=2)])
        notes.append(f"The {sentence} after {source.randrange(99)} seconds.")
        if source.random() < 0.02:
            notes[-1] = source.choice(notes).replace("1 seconds", "2 seconds")
    return notes


def time_scans(count, folder):
    """Return the CPU time of the first scan, and of later ones by a deck that has just opened."""
    notes = made_up_notes(count + 30)
    deck = make_deck(folder, embedder="none")
    for start in range(0, count, 3000):
        add_memories(deck, *notes[start : min(start + 3000, count)])
    times = [cpu_time(scan, make_deck(folder, embedder="none"))[1] for _ in range(2)]
    add_memories(deck, *notes[count:])
    times.append(cpu_time(scan, make_deck(folder, embedder="none"))[1])
    print(f"{count:7,} memories:", *(f"{seconds:8.2f} s" for seconds in times))
    return times


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", type=int, default=30_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["MEMDECK_DATA_DIR"] = scratch
        print("first scan, second scan, and a scan after 30 new memories")
        time_scans(300, Path(scratch) / "warm-up")
        small = time_scans(options.rows // 10, Path(scratch) / "small")
        large = time_scans(options.rows, Path(scratch) / "large")
    print("ten times the rows:", *(f"{b / a:6.1f} x  " for a, b in zip(small, large, strict=True)))
    compare_pairs(options.rows)

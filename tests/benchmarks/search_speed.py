"""How fast a search is, beside LanceDB's hybrid search on the same rows.

    python -m tests.benchmarks.search_speed [--rows 30000]

Embedding the query is left out on both sides. The two alternate, and times are processor time.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from memdeck_core.search import search_memories
from memdeck_core.search.query import Query
from memdeck_core.store.arrow import from_matrix
from memdeck_core.store.tables.common import MEMORIES
from tests.benchmarks.search_quality import lancedb_hybrid

WIDTH = 768
WORDS_IN_A_TEXT = 50
VOCABULARY = 20_000
REPEATS = 31


def texts(random, count, length):
    words = random.zipf(1.2, (count, length)) % VOCABULARY
    return [" ".join(f"w{word}" for word in line) for line in words]


def rows(random, count, first):
    numbers = range(first, first + count)
    shared = {"scope": "bench", "embeddingModel": "random", "vectorDim": float(WIDTH)}
    return pa.table(
        {
            "id": [str(number) for number in numbers],
            "text": texts(random, count, WORDS_IN_A_TEXT),
            "vector": from_matrix(random.standard_normal((count, WIDTH), np.float32)),
            "timestamp": [1000.0 * number for number in numbers],
            **{name: [value] * count for name, value in shared.items()},
        }
    )


def timed(call, *arguments):
    start = time.process_time()
    call(*arguments)
    return (time.process_time() - start) * 1000


def measure(folder, count):
    random = np.random.default_rng(0)
    settings = load_settings(store=folder / "store", embedder="none", environ={"HOME": str(folder)})
    deck = Deck(settings)
    deck.store.create(WIDTH)
    deck.store.table(MEMORIES).append(rows(random, count, 0))
    queries = [
        Query(text, random.standard_normal(WIDTH, np.float32), "random")
        for text in texts(random, REPEATS, 6)
    ]

    def own_search(query):
        return search_memories(deck, query, "bench")

    print(f"First search, which builds the index: {timed(own_search, queries[0]):.0f} ms")
    peer = lancedb_hybrid(deck, folder)
    peer(queries[0])
    warm = [(timed(own_search, query), timed(peer, query)) for query in queries]
    after_a_commit = []
    for number, query in enumerate(queries):
        deck.store.table(MEMORIES).append(rows(random, 1, count + number))
        after_a_commit.append((timed(own_search, query), timed(peer, query)))
    for title, pairs in (("Warm", warm), ("After a one-row commit", after_a_commit)):
        own, lancedb = map(statistics.median, zip(*pairs, strict=True))
        print(f"{title}: {own:.0f} ms; LanceDB, warm: {lancedb:.0f} ms; ratio {own / lancedb:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=30_000)
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args().rows)

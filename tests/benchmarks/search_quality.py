"""How well search ranks, beside the plugin's ranking and LanceDB's hybrid search.

    python -m tests.benchmarks.search_quality --data DIR [--split tune] [--rerank] [--store DIR]

DIR holds locomo10.json and openhas/. Without it, only the project notes are measured.
"""

import argparse
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from memdeck_core.clock import HOUR
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from memdeck_core.search import embed_query, search_memories
from memdeck_core.search.query import Query
from memdeck_core.search.scoring import Weights
from memdeck_core.store.arrow import from_matrix
from memdeck_core.store.tables.common import MEMORIES
from tests.benchmarks import search_sets

LIMIT = 10
COLUMNS = ("R@5", "R@10", "hit@1", "hit@5", "MRR")


def load(collection, folder):
    """A deck that holds the collection, with its clock an hour after the last memory."""
    now = max(note.timestamp for note in collection.notes) + HOUR
    settings = load_settings(
        store=folder / collection.name, embedder="local", environ={"HOME": str(folder)}
    )
    deck = Deck(settings, clock=lambda: now)
    if not deck.memories().snapshot.exists:
        embedder = deck.embedder()
        vectors = embedder.embed([note.text for note in collection.notes])
        shared = {"scope": "bench", "embeddingModel": embedder.model, "vectorDim": vectors.shape[1]}
        rows = [
            {"id": n.id, "text": n.text, "timestamp": n.timestamp, "sourceSessionId": n.session}
            | {"vector": vector, **shared}
            for n, vector in zip(collection.notes, vectors, strict=True)
        ]
        deck.store.create(vectors.shape[1])
        deck.store.table(MEMORIES).append(rows)
    return deck


def lancedb_hybrid(deck, folder):
    """Its defaults: a native full-text index, exact vectors, reciprocal rank fusion."""
    import lancedb

    memories = deck.memories()
    rows = memories.rows.select(["id", "text"]).append_column(
        "vector", from_matrix(memories.vectors)
    )
    table = lancedb.connect(folder / "peer").create_table("peer", pa.table(rows), mode="overwrite")
    table.create_fts_index("text")

    def ranked(query):
        hybrid = table.search(query_type="hybrid").vector(query.vector).text(query.text)
        return hybrid.limit(LIMIT).to_arrow()["id"].to_pylist()

    return ranked


def methods(deck, folder, rerank):
    def own(query, **options):
        return [
            hit.id for hit in search_memories(deck, query, "bench", limit=LIMIT, **options).hits
        ]

    alone = Weights(identifier=0, from_previous=0, from_nearby=0, recency=0, importance=0)
    return {
        "plugin": lambda q: [hit.id for hit in deck.agent.ranking.search(q, "bench", LIMIT).hits],
        "LanceDB hybrid": lancedb_hybrid(deck, folder),
        "words alone": lambda query: own(Query(query.text)),
        "vectors alone": partial(own, weights=replace(alone, words=0)),
        "memdeck": own,
        **({"memdeck, reranked": partial(own, stages=Stages(rerank=True))} if rerank else {}),
    }


def figures(ids, expected):
    """R@k is the share of the expected ids found; hit@k is whether any was."""
    ranks = [rank for rank, id_ in enumerate(ids, 1) if id_ in expected]
    first = min(ranks, default=np.inf)
    found = (sum(rank <= k for rank in ranks) / len(set(expected)) for k in (5, 10))
    return (*found, first == 1, first <= 5, 1 / first)


def measure(title, collections, folder, rerank):
    results = {}
    answered = []
    silent = []
    for collection in collections:
        deck = load(collection, folder)
        ways = methods(deck, folder, rerank)
        for question in collection.questions:
            query = embed_query(deck, question.text)
            relevant = [
                hit.id for hit in search_memories(deck, query, "bench").hits if hit.relevant
            ]
            if not question.expected:
                silent.append(not relevant)
                continue
            answered.append((bool(relevant), not set(relevant).isdisjoint(question.expected)))
            for name, ranked in ways.items():
                results.setdefault(name, []).append(figures(ranked(query), question.expected))
    print(f"\n{f'{title}, n = {len(answered)}':28}" + "".join(f"{c:>7}" for c in COLUMNS))
    for name, rows in results.items():
        print(f"{name:28}" + "".join(f"{value:7.3f}" for value in np.mean(rows, axis=0)))
    some, right = np.sum(answered, axis=0)
    print(f"Answerable: {some} get a relevant result, and {right} an expected one marked relevant")
    if silent:
        print(f"Unanswerable: {sum(silent)} of {len(silent)} get no relevant result")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--split", choices=("tune", "test"), default="test")
    parser.add_argument("--rerank", action="store_true", help="takes about 0.3 s a question")
    parser.add_argument("--store", type=Path, help="keeps the embedded memories between runs")
    args = parser.parse_args()
    sets = {"Project notes": search_sets.project_notes(args.split)}
    if args.data:
        sets["openHas"] = search_sets.openhas(args.data, args.split)
        sets["LoCoMo"] = search_sets.locomo(args.data, args.split)
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.store or Path(scratch)) / args.split
        for title, collections in sets.items():
            measure(title, collections, folder, args.rerank)


if __name__ == "__main__":
    main()

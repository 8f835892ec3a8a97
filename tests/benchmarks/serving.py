"""Clients mix ingest and recall against a server on loopback.

    python -m tests.benchmarks.serving [--pause SECONDS] [--embedder local]

The server runs in this process, where the peer is measured too: one caller's `search`, with no
HTTP and no writes. The clients run in another, so that they do not share its interpreter lock.
"""

import argparse
import json
import multiprocessing
import os
import random
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

USER, MOST_REQUESTS_EACH = "default", 5000
SUBJECTS = "billing search checkout login export cache queue mailer gateway scheduler".split()  # noqa: SIM905
PARTS = "worker client schema migration dashboard test build deploy config index".split()  # noqa: SIM905
CLAIMS = (
    "retries {n} times before it gives up on {other}",
    "must be restarted after {other} changes, see ticket OPS-{n}",
    "keeps its state in bucket store-{n}, which {other} also reads",
    "timed out after {n} ms because {other} held a lock",
)


def sentence(rng):
    claim = rng.choice(CLAIMS).format(n=rng.randrange(10**6), other=rng.choice(SUBJECTS))
    return f"The {rng.choice(SUBJECTS)} {rng.choice(PARTS)} {claim}."


def question(rng):
    return (
        f"why does the {rng.choice(SUBJECTS)} {rng.choice(PARTS)} wait for {rng.choice(SUBJECTS)}"
    )


def run_clients(url, headers, scope, clients, seconds, pause, write_share):
    import httpx

    def one(seed):
        rng, log = random.Random(seed), []
        with httpx.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            end = time.monotonic() + seconds
            while time.monotonic() < end and len(log) < MOST_REQUESTS_EACH:
                time.sleep(rng.uniform(0, 2 * pause))
                writes, began = rng.random() < write_share, time.perf_counter()
                if writes:
                    reply = client.post("/ingest", json={"text": sentence(rng), "scope": scope})
                else:
                    reply = client.get("/recall", params={"q": question(rng), "scope": scope})
                took = time.perf_counter() - began
                log.append((writes, took, reply.status_code, reply.json().get("id")))
        return log

    with ThreadPoolExecutor(clients) as pool:
        return [entry for log in pool.map(one, range(1, clients + 1)) for entry in log]


def p95(seconds):
    return round(1000 * statistics.quantiles(seconds, n=20)[-1], 1)


def filled_deck(folder, options, scope):
    import numpy as np

    from memdeck_core.deck import Deck
    from memdeck_core.journal.new_rows import new_memory
    from memdeck_core.library.opening import load_settings
    from memdeck_core.store.tables.common import MEMORIES
    from memdeck_core.tools.caller import prepare_store

    environ = {
        **os.environ,
        "HOME": str(folder),
        "MEMDECK_DATA_DIR": str(folder / "data"),
        "MEMDECK_CONFIG_DIR": str(folder / "config"),
        "MEMDECK_RATE_PER_SECOND": "10000",
        "LANCEDB_OPENCODE_PRO_MAX_ENTRIES_PER_SCOPE": "1000000",
    }
    deck = Deck(load_settings(store=folder / "store", embedder=options.embedder, environ=environ))
    prepare_store(deck)
    rng = random.Random(0)
    texts = [sentence(rng) for _ in range(options.memories)]
    embedder = deck.embedder()
    cache = Path(tempfile.gettempdir()) / f"memdeck-serving-{options.embedder}-{len(texts)}.npy"
    if not cache.exists():
        np.save(cache, embedder.embed(texts))
    rows = [
        new_memory(deck, text, scope, {"vector": vector}, {}, embeddingModel=embedder.model)
        | {"vectorDim": len(vector)}
        for text, vector in zip(texts, np.load(cache), strict=True)
    ]
    deck.store.table(MEMORIES).append(rows)
    return deck


def search_times(deck, scope):
    from memdeck_core.search.engine import search_memories

    rng, times = random.Random(-1), []
    for _ in range(220):
        began = time.perf_counter()
        search_memories(deck, question(rng), scope, limit=5)
        times.append(time.perf_counter() - began)
    return times[20:]


def measure(folder, options):
    from memdeck_core.store.maintenance.layout import layouts, store_size
    from tests.support.serving import bearer, serving

    scope = "project:bench"
    deck = filled_deck(folder, options, scope)
    peer = search_times(deck, scope)
    spawn = multiprocessing.get_context("spawn")
    with serving(deck) as served, ProcessPoolExecutor(1, mp_context=spawn) as pool:
        target = (run_clients, served.url, bearer(USER), scope)
        alone = pool.submit(*target, 1, 4, 0, 0).result()
        load = (options.clients, options.seconds, options.pause, options.write_share)
        log = pool.submit(*target, *load).result()
    peer += search_times(deck, scope)
    recalls, ingests = ([e[1] for e in log if e[0] == writes] for writes in (False, True))
    alone_times = [entry[1] for entry in alone]
    clients_per_core = max(1, options.clients / os.cpu_count())
    acknowledged = {id_ for writes, _, status, id_ in log if writes and status == 200}
    return {
        "recalls": len(recalls),
        "ingests": len(ingests),
        "errors": sum(status != 200 for _, _, status, _ in log),
        "lost writes": len(acknowledged - set(deck.memories().table["id"].to_pylist())),
        "unlogged recalls": len(recalls)
        + len(alone)
        - deck.events().within(kind="recall").num_rows,
        "search p95 ms": p95(peer),
        "one client's recall p95 ms": p95(alone_times),
        "recall median ms": round(1000 * statistics.median(recalls), 1),
        "recall p95 ms": p95(recalls),
        "ratio to search": round(p95(recalls) / p95(peer), 1),
        "ratio to a fair share": round(p95(recalls) / p95(alone_times) / clients_per_core, 2),
        "ingest p95 ms": p95(ingests),
        "fragments": {each.name: each.fragments for each in layouts(deck.store.location)},
        "store MB": round(store_size(deck.store.location) / 1e6),
        "load average": round(os.getloadavg()[0], 1),
    }


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As `memdeck serve` does.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=16)
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--pause", type=float, default=1, help="Mean, between a client's requests.")
    parser.add_argument("--write-share", type=float, default=0.2)
    parser.add_argument("--embedder", default="local")
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), parser.parse_args()), indent=2))


if __name__ == "__main__":
    main()

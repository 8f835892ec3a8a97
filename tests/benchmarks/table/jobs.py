"""What is timed inside a process, on the store in its home folder. Imports are left out."""

import json
import statistics
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import lance
import numpy as np
import numpy.ma

from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.actions.memories import plan_clear, plan_delete
from memdeck_core.audit.sampling import draw_audit
from memdeck_core.deck import Deck
from memdeck_core.findings.scan import scan
from memdeck_core.health.metrics import measure_trend, system_health
from memdeck_core.journal.applying import apply
from memdeck_core.library.opening import load_settings
from memdeck_core.scopes.catalog import list_scopes
from memdeck_core.search.engine import search_memories
from memdeck_core.search.query import Query
from memdeck_core.store.arrow import conform, to_matrix
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.benchmarks.search_quality import lancedb_hybrid
from tests.benchmarks.table import stores
from tests.benchmarks.table.processes import peak_megabytes
from tests.support.stores import SCOPE

THRESHOLD, _BLOCK = 0.95, 1024


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def queries():
    random = np.random.default_rng(1)
    return [
        Query(text, random.standard_normal(stores.WIDTH, np.float32), stores.MODEL)
        for text in stores.texts(random, 31, 6)
    ]


def _warm(ask):
    first, *rest = queries()
    ask(first)
    return statistics.median(timed(lambda query=query: ask(query)) for query in rest)


def _dataset(deck, spec=MEMORIES):
    return lance.dataset(deck.store.table(spec).uri)


def warm_search(deck):
    return _warm(lambda query: search_memories(deck, query, SCOPE))


def lancedb_search(deck):
    with TemporaryDirectory() as folder:
        return _warm(lancedb_hybrid(deck, Path(folder)))


def consolidation(deck):
    plans = []
    seconds = timed(lambda: plans.append(plan_consolidate(deck, SCOPE)))
    merged = {change.id for change in plans[0].changes if "into" in change.detail}
    assert len(merged) == deck.memories().snapshot.count() // 20, "a planted pair was missed"
    return seconds


def findings(deck):
    return timed(lambda: scan(deck))


def numpy_pairs(deck):
    def every_pair():
        vectors = to_matrix(_dataset(deck).to_table(["vector"])["vector"])
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        found = 0
        for start in range(0, len(vectors), _BLOCK):
            close = vectors[start : start + _BLOCK] @ vectors[start:].T >= THRESHOLD
            first, second = np.nonzero(close)
            found += (second > first).sum()
        assert found == len(vectors) // 20

    return timed(every_pair)


def delete(deck):
    id_ = _dataset(deck).take([1000], ["id"])["id"][0].as_py()
    seconds = timed(lambda: apply(deck, plan_delete(deck, [id_])))
    assert deck.memories().get(id_) is None
    return seconds


def clear(deck):
    seconds = timed(lambda: apply(deck, plan_clear(deck, SCOPE)))
    assert deck.memories().snapshot.count() == 0
    return seconds


def confirmed_clear(deck):
    plan = plan_clear(deck, SCOPE)
    return timed(lambda: apply(deck, plan))


def bare_clear(deck):
    def read_copy_delete():
        dataset, where = _dataset(deck), f"scope = '{SCOPE}'"
        rows = dataset.to_table(filter=where)
        lance.write_dataset(rows, f"{deck.settings.store}/copy.lance", data_storage_version="2.0")
        dataset.delete(where)

    return timed(read_copy_delete)


def sample(deck):
    return timed(lambda: draw_audit(deck, SCOPE, 20, seed=1))


def second_sample(deck):
    sample(deck)
    return sample(Deck(deck.settings))


def _glance(deck):
    return list_scopes(deck), system_health(deck), measure_trend(deck)


def first_look(deck):
    return timed(lambda: _glance(deck))


def refresh(deck):
    _glance(deck)
    random = np.random.default_rng(1)
    for spec, rows in ((MEMORIES, stores.memories(random, 1)), (EVENTS, stores.events(random, 1))):
        dataset = _dataset(deck, spec)
        dataset.optimize.disable_auto_cleanup()
        lance.write_dataset(conform(rows, dataset.schema, spec.defaults), dataset, mode="append")
    return timed(lambda: _glance(deck))


if __name__ == "__main__":
    seconds = globals()[sys.argv[1]](Deck(load_settings(embedder="none")))
    print(json.dumps([seconds, peak_megabytes()]))

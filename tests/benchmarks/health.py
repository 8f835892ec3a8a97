"""Counting events, and measuring a table of many versions, each against a peer in the same run.

python -m tests.benchmarks.health [EVENTS] [VERSIONS]
"""

import statistics
import sys
import time
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import lance
import numpy as np
import pyarrow as pa

from memdeck_core.clock import DAY
from memdeck_core.health.metrics import measure_trend, system_health
from memdeck_core.health.summaries import effectiveness
from memdeck_core.store.arrow import as_table, with_column
from memdeck_core.store.events import new_event
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, SCOPE, make_deck

COUNTED = ["type", "scope", "outcome", "skipReason", "source", "resultCount", "injected"]


def events(count):
    capture = {"metadata": {"source": "auto-capture"}, "text": "A reply of some length. " * 8}
    kinds = [
        ("recall", {"metadata": {}, "resultCount": 3, "injected": True}),
        ("recall", {"metadata": {}, "source": "manual-search"}),
        ("capture", {**capture, "outcome": "considered"}),
        ("capture", {**capture, "outcome": "stored"}),
        ("capture", {**capture, "outcome": "skipped", "skipReason": "no-positive-signal"}),
        ("feedback", {"metadata": {}, "feedbackType": "useful", "helpful": 1}),
    ]
    scopes = [SCOPE, "global", *(f"project:{n}" for n in range(8))]
    models = [new_event(kind, scope, 0, **fields) for kind, fields in kinds for scope in scopes]
    random = np.random.default_rng(0)
    rows = as_table(EVENTS, models).take(random.integers(len(models), size=count))
    return with_column(rows, "timestamp", pa.array(NOW - random.uniform(0, 90 * DAY, count)))


def compare(jobs):
    """The jobs take turns, three times. The first is the peer. The time is the CPU's."""
    seconds = {name: [] for name in jobs}
    for _ in range(3):
        for name, job in jobs.items():
            start = time.process_time()
            job()
            seconds[name].append(time.process_time() - start)
    peer = statistics.median(next(iter(seconds.values())))
    for name, runs in seconds.items():
        median = statistics.median(runs)
        print(f"{name:<42}{median * 1000:>9.0f} ms{peer / median:>8.1f}x")


def counting(folder, count):
    deck = make_deck(folder)
    table = deck.store.table(EVENTS)
    table.append(events(count))

    def row_by_row():
        batches = lance.dataset(table.uri).to_batches(COUNTED)
        rows = (row for batch in batches for row in batch.to_pylist())
        return Counter(tuple(row.values()) for row in rows if row["scope"] in (SCOPE, "global"))

    def overview_after_a_commit():
        table.append([new_event("recall", "project:0", NOW, {})])
        return system_health(deck, SCOPE), measure_trend(deck, SCOPE)

    assert row_by_row().total() == effectiveness(deck, SCOPE)["totalEvents"]
    overview_after_a_commit()
    print(f"{count:,} events")
    compare(
        {
            "row by row in Python": row_by_row,
            "effectiveness, newly opened": lambda: effectiveness(make_deck(folder), SCOPE),
            "effectiveness, another window": lambda: effectiveness(deck, SCOPE, NOW - 30 * DAY),
            "a commit, then metrics and trend": overview_after_a_commit,
        }
    )


def measuring(folder, versions):
    table, row = make_deck(folder).store.table(EVENTS), events(1)
    dataset = lance.dataset(table.uri)
    dataset.optimize.disable_auto_cleanup()
    for _ in range(versions):
        dataset = lance.write_dataset(row, dataset, mode="append")
    print(f"{versions:,} versions")
    compare(
        {
            "Lance's versions()": lambda: lance.dataset(table.uri).versions(),
            "table_layout": lambda: table_layout(table.location, table.name),
        }
    )


if __name__ == "__main__":
    sizes = [*map(int, sys.argv[1:]), *(1_000_000, 2000)[len(sys.argv) - 1 :]]
    with TemporaryDirectory() as scratch:
        counting(Path(scratch) / "events", sizes[0])
        measuring(Path(scratch) / "versions", sizes[1])

"""How quickly the dashboard starts and answers keys, each beside its baseline in the same run.

python -m tests.benchmarks.dashboard
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from memdeck_core.store.arrow import from_matrix
from memdeck_core.store.tables.plugin import MEMORIES
from tests.support.stores import NOW, SCOPE, make_deck
from tests.support.tui import dashboard

SMALL, LARGE = 300, 100_000
ROUNDS = 3

_FIRST_FRAME = """
import os
{}
app.post_display_hook = lambda: os._exit(0)
app.run(headless=True)
"""
EMPTY_APP = _FIRST_FRAME.format("from textual.app import App; app = App()")
MEMDECK = _FIRST_FRAME.format("from memdeck.tui.launch import MemdeckApp; app = MemdeckApp(None)")


def seconds_to_run(script):
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
    return time.perf_counter() - start


def make_store(folder, count):
    deck, chance = make_deck(folder), random.Random(0)
    width = deck.memories().snapshot.vector_width
    words = ["".join(chance.choices("abcdefghilmnoprstu", k=6)) for _ in range(5000)]
    rows = {
        "id": [f"{chance.getrandbits(128):032x}" for _ in range(count)],
        "text": [" ".join(chance.choices(words, k=30)) for _ in range(count)],
        "vector": from_matrix(np.random.default_rng(0).random((count, width), np.float32)),
        "scope": [SCOPE] * count,
        "timestamp": [float(NOW - chance.randrange(10**9)) for _ in range(count)],
    }
    deck.store.table(MEMORIES).append(pa.table(rows))
    return deck


def key_times(deck):
    """Seconds from a key to the next frame, and for filtering also to the narrowed list."""
    times = {"scroll, key to frame": [], "filter, key to frame": [], "filter, key to result": []}
    with dashboard(deck, size=(120, 40)) as ui:
        frames = []
        ui.app.post_display_hook = lambda: frames.append(time.perf_counter())

        def timed(key):
            frames.clear()
            start = time.perf_counter()
            ui.press(key)
            return frames[0] - start, frames[-1] - start

        ui.press("2")
        for key in (["down"] * 10 + ["pagedown"] * 3 + ["home"]) * 3:
            times["scroll, key to frame"].append(timed(key)[0])
        ui.press("/")
        for key in [*"stale", *["backspace"] * 5] * 3:
            first, last = timed(key)
            times["filter, key to frame"].append(first)
            times["filter, key to result"].append(last)
    return times


def report(name, ours, baseline):
    print(f"{name:34} {ours * 1000:6.0f} ms / {baseline * 1000:4.0f} ms = {ours / baseline:.2f}")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, MEMDECK_CONFIG_DIR=folder, MEMDECK_DATA_DIR=folder)
        pairs = [(seconds_to_run(MEMDECK), seconds_to_run(EMPTY_APP)) for _ in range(2 * ROUNDS)]
        report("first frame, median", *map(statistics.median, zip(*pairs, strict=True)))
        decks = [make_store(Path(folder, str(count)), count) for count in (LARGE, SMALL)]
        rounds = [[key_times(deck) for deck in decks] for _ in range(ROUNDS)]
        for name in rounds[0][0]:
            sides = ([t for run in side for t in run[name]] for side in zip(*rounds, strict=True))
            report(f"{name}, p95", *(np.percentile(side, 95) for side in sides))


if __name__ == "__main__":
    main()

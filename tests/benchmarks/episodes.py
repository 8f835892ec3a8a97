"""The figures for episodes. Run this with `python -m tests.benchmarks.episodes`."""

import os
import tempfile
import time
from pathlib import Path
from statistics import median

from memdeck_core.episodes.worker import run_jobs
from tests.support.episodes import TALK, say
from tests.support.stores import make_deck
from tests.support.tools import call

USUAL = 200
"""Messages in a conversation."""
ROUNDS = 100
TEXT = "We went over the deployment checklist again, and step {} still needs an owner. " * 3


def conversation(folder, length, *, stored):
    deck = make_deck(folder)
    say(deck, *(TEXT.format(n, n, n) for n in range(length)), flushed=stored)
    if stored:
        run_jobs(deck)
    return deck


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(HOME=folder, MEMDECK_CONFIG_DIR=folder, MEMDECK_DATA_DIR=folder)
        for state in ("queued", "stored"):
            decks = [
                conversation(Path(folder, f"{state}-{n}"), n, stored=state == "stored")
                for n in (USUAL, 10 * USUAL)
            ]
            wall, cpu = ([], []), ([], [])
            for n in range(ROUNDS):  # In turns, so that both see the same load.
                for side, deck in enumerate(decks):
                    message = {"role": "user", "content": TEXT.format(n, n, n)}
                    began = time.perf_counter(), time.process_time()
                    call(deck, "add_message", conversation_id=TALK, message=message)
                    wall[side].append(time.perf_counter() - began[0])
                    cpu[side].append(time.process_time() - began[1])
            for name, samples in (("wall", wall), ("CPU", cpu)):
                usual, long = (1000 * median(each) for each in samples)
                print(f"{state}, {name}: {usual:.1f} ms, {long:.1f} ms, ratio {long / usual:.2f}")


if __name__ == "__main__":
    main()

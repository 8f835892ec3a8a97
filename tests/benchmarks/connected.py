"""What a connected agent waits for: recalls from `memdeck mcp` over standard input and output.

    python -m tests.benchmarks.connected [--memories 5000] [--embedder local]

The baseline is one in-process search of the same store, taken in turn with each recall.
"""

import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.benchmarks.serving import filled_deck, question, sentence

TURNS = 40


class Server:
    """A connected agent's server, spoken to as the plugin does."""

    def __init__(self, deck, folder):
        command = [sys.executable, "-m", "memdeck", "mcp", "--client", "opencode"]
        command += ["--store", deck.settings.store, "--embedder", deck.settings.embedder]
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env=deck.settings.places.environ,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.count = 0
        client = {"name": "benchmark", "version": "1"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)

    def ask(self, method, **params):
        self.count += 1
        message = {"jsonrpc": "2.0", "id": self.count, "method": method, "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        result = json.loads(self.process.stdout.readline())["result"]
        assert not result.get("isError"), result

    def call(self, name, **arguments):
        self.ask("tools/call", name=name, arguments={"session": "benchmark", **arguments})

    def close(self):
        self.process.communicate()


def milliseconds(work, *arguments, **options):
    began = time.perf_counter()
    work(*arguments, **options)
    return 1000 * (time.perf_counter() - began)


def measure(folder, options):
    from memdeck_core.agents.opencode.files import local_scope
    from memdeck_core.deck import Deck
    from memdeck_core.search.engine import search_memories

    scope = local_scope("/")  # This is the scope of a folder outside any repository.
    deck = filled_deck(folder, options, scope)
    rng = random.Random(1)

    began = time.perf_counter()
    server = Server(deck, folder)
    server.call("memory_recall", query=question(rng))
    cold = time.perf_counter() - began
    server.close()
    server = Server(deck, folder)
    time.sleep(cold)  # The client starts, and its user types.
    first = milliseconds(server.call, "memory_recall", query=question(rng))

    baseline = Deck(deck.settings)
    searches, recalls, after_captures = [], [], []
    for _ in range(TURNS):
        search_memories(baseline, question(rng), scope, limit=5)  # It catches up with the writes.
        time.sleep(0.1)
        searches.append(milliseconds(search_memories, baseline, question(rng), scope, limit=5))
        time.sleep(0.1)
        recalls.append(milliseconds(server.call, "memory_recall", query=question(rng)))
        server.call("memory_capture", text=f"Fixed, and for good this time. {sentence(rng)}")
        time.sleep(0.1)
        after_captures.append(milliseconds(server.call, "memory_recall", query=question(rng)))
    server.close()
    search = statistics.median(searches)
    return {
        "start to first recall s": round(cold, 1),
        "first recall once started ms": round(first),
        "search median ms": round(search, 1),
        "recall median ms": round(statistics.median(recalls), 1),
        "ratio to search": round(statistics.median(recalls) / search, 2),
        "ratio to search, after a capture": round(statistics.median(after_captures) / search, 2),
        "load average": round(os.getloadavg()[0], 1),
    }


def main():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # As `memdeck mcp` does.
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memories", type=int, default=5000)
    parser.add_argument("--embedder", default="local")
    with tempfile.TemporaryDirectory() as folder:
        print(json.dumps(measure(Path(folder), parser.parse_args()), indent=2))


if __name__ == "__main__":
    main()

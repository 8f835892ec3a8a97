"""What it costs to look at a large Claude Code home: at first, again, and after a day's work.

    python -m tests.benchmarks.claude_code [MEGABYTES]

The home has 50 projects, with 20 memories and 10 sessions each, and by default 2,000 MB of
transcripts. Each look is a whole process. The baseline parses every line of every transcript.
"""

import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.table.processes import ROOT
from tests.support.claude_code import append_records, memory_folder, record, turn

PROJECTS = 50
MEMORIES = 20
SESSIONS = 10
CALLS_IN_A_TURN = 10
OUTPUT = 'def total(items):\n    return sum(item["price"] for item in items)\n' * 70
WORDS = ["broker", "cache", "deploy", "invoice", "ledger", "queue", "release", "schema", "worker"]

BASELINE = """
import json, pathlib
for path in pathlib.Path(".claude/projects").glob("*/*.jsonl"):
    for line in path.open("rb"):
        json.loads(line)
"""
COMMAND = "from memdeck.cli.main import cli; cli({words!r}, standalone_mode=False)"
NEWEST_TURNS = """
from itertools import islice
from memdeck_core import library, recalls
assert len(list(islice(recalls.recent_turns(library.open_deck()), 100))) == 100
"""
MEASURED = """
{code}
import psutil, sys
from tests.benchmarks.table.processes import peak_megabytes
print(round(peak_megabytes() * 1e6), psutil.Process().io_counters().read_chars, file=sys.stderr)
"""


def working_turn(folder, chance):
    """Return a turn in which most bytes are other tools' output, as in real transcripts."""
    read = chance.sample(sorted(folder.glob("m*.md")), chance.choice((0, 0, 1, 2)))
    question = f"How does the {chance.choice(WORDS)} get its {chance.choice(WORDS)}?"
    *opening, reply = turn(question, read, "It comes from the settings. " * 20)
    calls = []
    for number in range(CALLS_IN_A_TURN):
        use = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": "ls"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": OUTPUT}
        calls.append(record("assistant", [use]))
        calls.append(record("user", [result], toolUseResult={"stdout": OUTPUT}))
    return [*opening, *calls, reply]


def build_home(home, megabytes, chance):
    """Fill the home, and return its folders of memories."""
    folders = []
    session_bytes = megabytes * 1_000_000 // (PROJECTS * SESSIONS)
    for project in range(PROJECTS):
        files = {f"m{n}.md": f"The {' '.join(chance.sample(WORDS, 6))}." for n in range(MEMORIES)}
        index = "".join(f"- [Note]({name}) — {text}\n" for name, text in files.items())
        folder = memory_folder(home, {**files, "MEMORY.md": index}, f"code/p{project}")
        for session in range(SESSIONS):
            path = append_records(folder.parent / f"{project}-{session}.jsonl", [])
            while path.stat().st_size < session_bytes:
                append_records(path, working_turn(folder, chance))
        folders.append(folder)
    return folders


def measure(home, code):
    """Return the seconds of processor time, the peak bytes and the bytes read of one process."""
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(filter(None, (os.environ.get("PYTHONPATH"), str(ROOT)))),
        "HOME": str(home),
        "MEMDECK_EMBEDDER": "builtin",
    }
    before = os.times()
    done = subprocess.run(
        [sys.executable, "-c", MEASURED.format(code=code)],
        cwd=home,
        env=environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    seconds = sum(os.times()[2:4]) - sum(before[2:4])
    return seconds, *map(int, done.stderr.split()[-2:])


def looks(megabytes):
    """Return what `measure` says of each look, in the order in which they are taken."""
    chance = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        folders = build_home(home, megabytes, chance)
        results = {"parsing every line (baseline)": measure(home, BASELINE)}
        results["newest turns, the first look"] = measure(home, NEWEST_TURNS)
        results["newest turns, nothing new"] = measure(home, NEWEST_TURNS)
        for folder in folders[:5]:
            for _ in range(20):
                append_records(min(folder.parent.glob("*.jsonl")), working_turn(folder, chance))
        results["newest turns, 100 are new"] = measure(home, NEWEST_TURNS)
        results["recalls, which lists every turn"] = measure(
            home, COMMAND.format(words=["recalls"])
        )
        for name in ("health", "health, again"):
            results[name] = measure(home, COMMAND.format(words=["health"]))
    return results


def main(megabytes):
    results = looks(megabytes)
    baseline = next(iter(results.values()))[0]
    print(f"{'':<32}{'CPU s':>8}{'ratio':>8}{'peak MB':>9}{'MB read':>9}")
    for label, (seconds, peak, read) in results.items():
        print(
            f"{label:<32}{seconds:8.1f}{seconds / baseline:8.2f}{peak / 1e6:9.0f}{read / 1e6:9.0f}"
        )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)

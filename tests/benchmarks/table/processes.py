"""Running one side of a measurement in a process of its own. Peak memory needs Linux."""

import fcntl
import json
import os
import pty
import re
import resource
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[3]
_PATIENCE_SECONDS = 60


class Cost(NamedTuple):
    seconds: float
    megabytes: float = 0
    """The peak of the whole process."""


def environment(home):
    """Bytecode is cached, as it is for anything installed."""
    return {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "MEMDECK_DATA_DIR": str(home / "data"),
        "MEMDECK_EMBEDDER": "none",
        "LANCE_LOG": "error",
        "LANCEDB_LOG": "error",
        "TERM": "xterm-256color",
        "LANG": "C.UTF-8",
    }


def peak_megabytes(pid="self"):
    """`getrusage` is only for systems without /proc: on Linux it counts the parent's peak too."""
    status = Path(f"/proc/{pid}/status")
    if pid == "self" and not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    found = status.exists() and re.search(r"VmHWM:\s*(\d+)", status.read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0


def to_the_end(home, *command):
    start = time.perf_counter()
    subprocess.run(command, env=environment(home), cwd=home, check=True, stdout=subprocess.DEVNULL)
    return Cost(time.perf_counter() - start)


def self_timed(home, *command):
    """For a command whose last line is its own cost, which leaves out starting up."""
    done = subprocess.run(
        command, env=environment(home), check=True, stdout=subprocess.PIPE, cwd=ROOT
    )
    return Cost(*json.loads(done.stdout.splitlines()[-1]))


def job(home, name):
    return self_timed(home, sys.executable, "-m", "tests.benchmarks.table.jobs", name)


class Terminal:
    """A program on a pseudo-terminal of 120x40. Time runs from its start, or from the last key."""

    def __init__(self, descriptor, process, started):
        self._descriptor, self._process, self._since = descriptor, process, started
        self._printed = b""

    def until(self, pattern):
        while not re.search(pattern.encode(), self._printed):
            if not self._read(_PATIENCE_SECONDS):
                raise TimeoutError(f"{pattern} never came after {self._printed[-2000:]}")
        return Cost(time.perf_counter() - self._since, peak_megabytes(self._process.pid))

    def settle(self, seconds):
        """Wait for that long a silence."""
        while self._read(seconds):
            pass

    def press(self, key):
        self._printed, self._since = b"", time.perf_counter()
        os.write(self._descriptor, key.encode())

    def _read(self, seconds):
        ready = select.select([self._descriptor], [], [], seconds)[0]
        self._printed += os.read(self._descriptor, 1 << 16) if ready else b""
        return bool(ready)


@contextmanager
def terminal(home, *command):
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 40, 120, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    started = time.perf_counter()
    with subprocess.Popen(command, env=environment(home), cwd=home, **streams) as process:
        os.close(theirs)  # So that reading fails once the program has ended.
        try:
            yield Terminal(ours, process, started)
        finally:
            process.kill()
            os.close(ours)

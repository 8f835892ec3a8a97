"""Ending the processes of a local cluster."""

import time
from contextlib import suppress

import psutil

_PATIENCE_SECONDS = 5


def end_descendants(pid: int) -> None:
    """Kill them, and wait, so that none writes to a folder that is about to be removed."""
    stopped: list[psutil.Process] = []
    # Stopped first, since Ray replaces a worker that dies, and an orphan cannot be found.
    with suppress(psutil.Error):
        while new := [p for p in psutil.Process(pid).children(True) if p not in stopped]:
            stopped += new
            for process in new:
                with suppress(psutil.Error):
                    process.suspend()
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(map(_is_alive, stopped)) and time.monotonic() < deadline:
        time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

"""memdeck's end of the pipes to Ray's driver."""

import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any, cast

from memdeck_core.engines.processes import end_descendants

_SECONDS_BETWEEN_REPORTS = 0.1
_SECONDS_TO_LEAVE = 3


class Link:
    """Requests and replies bear numbers. Threads may share it."""

    def __init__(self, folder: Path, environ: Mapping[str, str]) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-m", f"{__package__}.driver", str(folder)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env=environ,
            start_new_session=True,  # Ctrl-C is for memdeck, which then tidies up.
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._sending = threading.Lock()
        self._changed = threading.Condition()
        self._replies: dict[int, tuple[str, Any]] = {}
        self._unwanted: set[int] = set()
        self._is_over = False
        threading.Thread(target=self._listen, name="ray-replies", daemon=True).start()

    def send(self, request: tuple[Any, ...]) -> None:
        """If the driver is gone, `reply` says so."""
        with self._sending, suppress(OSError, ValueError):
            self._requests.write(pickle.dumps(request))
            self._requests.flush()

    def reply(self, number: int, meanwhile: Callable[[], None]) -> tuple[str, Any]:
        """A state and a value. `meanwhile` is called again and again, and may raise."""
        while True:
            meanwhile()
            with self._changed:
                if self._changed.wait_for(
                    lambda: number in self._replies or self._is_over, _SECONDS_BETWEEN_REPORTS
                ):
                    return self._replies.pop(number, ("failed", "the connection was lost"))

    def cancel(self, number: int) -> None:
        with self._changed:
            if self._replies.pop(number, None):
                return
            self._unwanted.add(number)
        self.send((number, None))

    def close(self, *, politely: bool) -> None:
        """`politely` gives the driver a moment to take leave of a cluster that lives on."""
        try:
            if politely:
                with suppress(OSError, subprocess.TimeoutExpired):
                    self._requests.close()
                    self._process.wait(_SECONDS_TO_LEAVE)
        finally:
            if self._process.poll() is None:
                end_descendants(self._process.pid)
                self._process.kill()
                self._process.wait()
            with suppress(OSError):
                self._requests.close()

    def _listen(self) -> None:
        replies = cast(IO[bytes], self._process.stdout)
        with replies, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                number, state, value = pickle.load(replies)
                with self._changed:
                    if number not in self._unwanted:
                        self._replies[number] = state, value
                    self._changed.notify_all()
        with self._changed:
            self._is_over = True
            self._changed.notify_all()

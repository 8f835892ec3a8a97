"""The lock that the plugin's writers take: a folder, which its holder keeps touching."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from memdeck_core.errors import RefusedError

LOCK_NAME = ".memory-write.lock.lock"
WAIT_SECONDS = 60.0

_STALE_SECONDS = 10.0
"""The plugin breaks a lock that has not been touched for this long, and so does memdeck."""
_TOUCH_SECONDS = 2.0
_RETRY_SECONDS = 0.05


class WriteLock:
    """The lock is re-entrant, so that one change can hold it across several commits."""

    def __init__(self, store: Path) -> None:
        self._path = store / LOCK_NAME
        self._thread_lock = threading.RLock()
        self._is_held = False

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Hold the lock for a block, or raise if the plugin does not give it up in time."""
        with self._thread_lock:
            if self._is_held:
                yield
                return
            self._acquire()
            released = threading.Event()
            toucher = threading.Thread(target=self._keep_fresh, args=(released,), daemon=True)
            self._is_held = True
            try:
                toucher.start()
                yield
            finally:
                self._is_held = False
                released.set()
                toucher.join()
                with suppress(FileNotFoundError):
                    self._path.rmdir()

    def _acquire(self) -> None:
        deadline = time.monotonic() + WAIT_SECONDS
        while True:
            with suppress(FileExistsError):
                self._path.mkdir(parents=True)
                return
            if time.monotonic() > deadline:
                raise RefusedError(
                    f"memory-lancedb-pro is writing to the store, and holds {self._path}.",
                    "Try again when it has finished.",
                )
            with suppress(FileNotFoundError):
                if time.time() - self._path.stat().st_mtime > _STALE_SECONDS:
                    self._path.rmdir()
            time.sleep(_RETRY_SECONDS)

    def _keep_fresh(self, released: threading.Event) -> None:
        while not released.wait(_TOUCH_SECONDS):
            with suppress(OSError):
                os.utime(self._path)

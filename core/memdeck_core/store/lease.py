"""The lease that admits one writer at a time, across threads, processes and machines."""

import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import lance
import pyarrow as pa

from memdeck_core.errors import RefusedError
from memdeck_core.store.location import (
    LANCE_ERRORS,
    STORAGE_VERSION,
    Location,
    is_conflict,
    writing,
)

LOCK_FILE = "memdeck.lock"
LEASE_TABLE = "memdeck_lease"
WAIT_SECONDS = 120.0


class Lease:
    """The lease is re-entrant, so that an action can hold it across all of its commits."""

    def __init__(self, location: Location) -> None:
        folder = location.folder
        self._process_lock = FolderLock(folder) if folder else CommitLock(location)
        self._thread_lock = threading.RLock()
        self._depth = 0

    @contextmanager
    def hold(self, wait: float = WAIT_SECONDS) -> Iterator[None]:
        """Hold the lease for a block, or raise if another writer keeps it for `wait` seconds."""
        if not self._thread_lock.acquire(timeout=wait):
            raise _busy()
        try:
            self._enter(wait)
            try:
                yield
            finally:
                self._leave()
        finally:
            self._thread_lock.release()

    def _enter(self, wait: float) -> None:
        with writing("the store's lock"):
            if self._depth == 0 and not self._process_lock.acquire(wait):
                raise _busy()
            if self._depth > 0 and not self._process_lock.is_held():
                raise RefusedError(
                    "This memdeck was cut off for so long that another took over the store.",
                    "`memdeck history` shows whether your change was finished.",
                )
        self._depth += 1

    def _leave(self) -> None:
        self._depth -= 1
        if self._depth == 0:
            self._process_lock.release()


class FolderLock:
    """This is the operating system's lock on a file, which ends the moment its process does."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = filelock.FileLock(folder / LOCK_FILE, thread_local=False)

    def acquire(self, wait: float) -> bool:
        """Take the lock, or return False if another process keeps it for `wait` seconds."""
        self._folder.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire(timeout=wait, poll_interval=0.01)
        except filelock.Timeout:
            return False
        return True

    def is_held(self) -> bool:
        """Tell whether this process still has the lock."""
        return self._lock.is_locked

    def release(self) -> None:
        """Give up the lock."""
        self._lock.release()


class CommitLock:
    """This lock is for object storage. It lives in the configuration of an empty table.

    Of two commits that set one key from the same version, Lance admits only the first. The
    holder keeps renewing the lock for `term` seconds, so it expires soon after the holder dies. A
    holder that only slept, or was cut off, may go on unless another has claimed it meanwhile.
    """

    _KEY = "memdeck.holder"

    def __init__(self, location: Location, term: float = 9.0) -> None:
        self._location = location
        self._term = term
        self._holder = uuid.uuid4().hex
        self._expiry = 0.0
        self._claim_lock = threading.Lock()
        self._released = threading.Event()
        self._renewer: threading.Thread | None = None

    def acquire(self, wait: float) -> bool:
        """Take the lock, or return False if another process keeps it for `wait` seconds."""
        deadline = time.monotonic() + wait
        while not self._claim(self._term, from_others=True):
            if time.monotonic() >= deadline:
                return False
            time.sleep(self._term / 50)
        self._released.clear()
        self._renewer = threading.Thread(target=self._renew, daemon=True)
        self._renewer.start()
        return True

    def is_held(self) -> bool:
        """Tell whether this process still has the lock, and renew it if it is about to expire."""
        return time.time() < self._expiry - self._term / 3 or self._claim(self._term)

    def release(self) -> None:
        """Give up the lock."""
        self._released.set()
        if self._renewer:
            self._renewer.join()
        with suppress(*LANCE_ERRORS):  # The work is done, and the lock expires by itself.
            self._claim(0)

    def _renew(self) -> None:
        while not self._released.wait(self._term / 3):
            with suppress(*LANCE_ERRORS):  # The next renewal still falls within the term.
                self._claim(self._term)

    def _claim(self, seconds: float, *, from_others: bool = False) -> bool:
        """Claim the lock for so many seconds. Only `from_others` takes over an expired claim."""
        with self._claim_lock:
            try:
                table = self._open()
                holder, _, expiry = table.config().get(self._KEY, " 0").partition(" ")
                may_take_over = from_others and float(expiry) <= time.time()
                if holder != self._holder and not may_take_over:
                    return False
                until = time.time() + seconds if seconds else 0
                table.update_config({self._KEY: f"{self._holder} {until}"})
            except LANCE_ERRORS as error:
                if not is_conflict(error):
                    raise
                return False
            self._expiry = until
            return True

    def _open(self) -> lance.LanceDataset:
        try:
            return self._location.open(LEASE_TABLE)
        except ValueError:
            return lance.write_dataset(
                pa.schema({"unused": pa.bool_()}).empty_table(),
                self._location.table_uri(LEASE_TABLE),
                data_storage_version=STORAGE_VERSION,
                auto_cleanup_options={"interval": 20, "older_than_seconds": 3600},
                **self._location.access,
            )


def _busy() -> RefusedError:
    return RefusedError("Another memdeck is changing this store.", "Try again when it is done.")

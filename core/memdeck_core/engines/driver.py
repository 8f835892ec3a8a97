"""Ray's driver: a process of its own, which hands tasks to Ray and sends their results back.

Only this process imports Ray. Ray reads its settings from the environment, takes over signals,
prints, and ends its process when the cluster goes. None of that may happen to a process that
holds the store's lease.

Standard input and output carry pickled tuples. A request is a number and a task, or a number and
None to cancel that task. A reply is a number, a state and a value; reply 0 reports on the start.
The driver ends when its input does.
"""

import os
import pickle
import shutil
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import IO, Any

import psutil

_RETRIES = 5
_OBJECT_STORE_BYTES = 512 << 20
_SECONDS_TO_DIE = 5


def main(folder: str) -> None:
    """Serve requests until the input ends, and then remove the cluster and its folder."""
    requests = os.fdopen(os.dup(0), "rb")
    replies = os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as null:  # noqa: PTH123
        os.dup2(null.fileno(), 0)  # Ray must not read or write the pipes.
        os.dup2(null.fileno(), 1)
    try:
        address, worker_environ = pickle.load(requests)
        _Driver(folder, replies).serve(requests, address, worker_environ)
    finally:  # memdeck does the same, unless it was killed.
        end_descendants(os.getpid())
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


def end_descendants(pid: int) -> None:
    """Kill the descendants of a process and wait, so that none writes to a removed folder."""
    suspended: list[psutil.Process] = []
    # All are suspended first, since Ray replaces a worker that dies, and orphans cannot be found.
    with suppress(psutil.Error):
        while True:
            descendants = psutil.Process(pid).children(recursive=True)
            running = [process for process in descendants if process not in suspended]
            if not running:
                break
            suspended += running
            for process in running:
                with suppress(psutil.Error):
                    process.suspend()
    for process in suspended:
        with suppress(psutil.Error):
            process.kill()
    deadline = time.monotonic() + _SECONDS_TO_DIE
    while any(map(_is_alive, suspended)) and time.monotonic() < deadline:
        time.sleep(0.01)


class _Driver:
    """The driver joins or starts a cluster, and relays tasks and their results."""

    def __init__(self, folder: str, replies: IO[bytes]) -> None:
        self._folder = folder
        self._replies = replies
        self._lock = threading.Lock()
        self._running: dict[int, Any] = {}

    def serve(self, requests: IO[bytes], address: str | None, environ: dict[str, str]) -> None:
        """Connect, report the number of processors, and then handle requests until they end."""
        try:
            import ray

            options = {"address": address} if address else _local_cluster_options(self._folder)
            ray.init(**options, log_to_driver=False)
            processors = int(ray.cluster_resources().get("CPU", 0))
        except Exception as error:  # noqa: BLE001  (Ray's errors share no base class)
            is_missing = isinstance(error, ImportError) and error.name == "ray"
            self._reply(0, "missing" if is_missing else "failed", _first_line(error))
            return
        self._reply(0, "done", processors)
        remote_task = ray.remote(max_retries=_RETRIES)(_task)
        own_version = version("memdeck")
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, task = pickle.load(requests)
                if task:
                    reference = remote_task.remote(own_version, environ, *task)
                    self._running[number] = reference
                    reference.future().add_done_callback(partial(self._on_finished, number))
                    continue
                cancelled = self._running.get(number)
                if cancelled is not None:
                    ray.cancel(cancelled)
        if address:
            ray.shutdown()

    def _on_finished(self, number: int, future: Future[tuple[str, Any]]) -> None:
        del self._running[number]
        error = future.exception()
        if error:
            self._reply(number, "failed", _first_line(error))
        else:
            self._reply(number, *future.result())

    def _reply(self, number: int, state: str, value: object) -> None:
        with self._lock, suppress(OSError):
            pickle.dump((number, state, value), self._replies)
            self._replies.flush()


def _task(expected: str, environ: dict[str, str], work: bytes, part: bytes) -> tuple[str, Any]:
    """Run one task in a worker, if that has the expected version of memdeck.

    Ray sends the code of this function, so it also runs where memdeck is not installed.
    """
    os.environ.update(environ)
    try:
        installed = version("memdeck")
        if installed != expected:
            return "unfit", f"it has memdeck {installed}"
        from memdeck_core.engines.worker import run_task
    except ImportError as error:
        return "unfit", str(error)
    return "done", run_task(work, part)


def _local_cluster_options(folder: str) -> dict[str, Any]:
    return {
        "address": "local",
        "include_dashboard": False,
        "resources": {"TPU": 0},  # If Ray found one, it would ask the cloud about it.
        "object_store_memory": _OBJECT_STORE_BYTES,
        "_temp_dir": folder,
    }


def _first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


if __name__ == "__main__":
    main(sys.argv[1])

"""Ray's driver: a process of its own, which hands tasks to Ray and sends their results back.

It alone imports Ray, which reads its settings from the environment, takes over signals, prints,
and ends its process when the cluster goes. None of that may happen to one that holds the lease.
Its standard input and output carry pickled tuples, and it ends when its input does.
"""

import os
import pickle
import shutil
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import IO, Any

from memdeck_core.engines.processes import end_descendants

_RETRIES = 5
_OBJECT_STORE_BYTES = 512 << 20


def _task(expected: str, environ: dict[str, str], work: bytes, part: bytes) -> tuple[str, Any]:
    """Ray sends this function itself, so it also runs where memdeck is missing."""
    os.environ.update(environ)
    try:
        if (found := version("memdeck")) != expected:
            return "unfit", f"it has memdeck {found}"
        from memdeck_core.engines.worker import run
    except ImportError as error:
        return "unfit", str(error)
    return "done", run(work, part)


class _Driver:
    def __init__(self, folder: str, replies: IO[bytes]) -> None:
        self._folder = folder
        self._replies = replies
        self._lock = threading.Lock()
        self._running: dict[int, Any] = {}

    def serve(self, requests: IO[bytes], address: str | None, environ: dict[str, str]) -> None:
        try:
            import ray

            options = {"address": address} if address else _local_cluster(self._folder)
            ray.init(**options, log_to_driver=False)
            processors = int(ray.cluster_resources().get("CPU", 0))
        except Exception as error:  # noqa: BLE001  (Ray's errors share no base class)
            missing = error.name if isinstance(error, ImportError) else None
            self._send(0, "missing" if missing == "ray" else "failed", _gist(error))
            return
        self._send(0, "done", processors)
        submit = partial(
            ray.remote(max_retries=_RETRIES)(_task).remote, version("memdeck"), environ
        )
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                number, task = pickle.load(requests)
                if task:
                    reference = self._running[number] = submit(*task)
                    reference.future().add_done_callback(partial(self._finished, number))
                elif (unwanted := self._running.get(number)) is not None:
                    ray.cancel(unwanted)
        if address:
            ray.shutdown()

    def _finished(self, number: int, future: Future[tuple[str, Any]]) -> None:
        del self._running[number]
        error = future.exception()
        self._send(number, *(("failed", _gist(error)) if error else future.result()))

    def _send(self, number: int, state: str, value: object) -> None:
        with self._lock, suppress(OSError):
            pickle.dump((number, state, value), self._replies)
            self._replies.flush()


def _local_cluster(folder: str) -> dict[str, Any]:
    return {
        "address": "local",
        "include_dashboard": False,
        "resources": {"TPU": 0},  # Having found one, Ray would ask the cloud about it.
        "object_store_memory": _OBJECT_STORE_BYTES,
        "_temp_dir": folder,
    }


def _gist(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


def _main(folder: str) -> None:
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "r+b") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
        os.dup2(nothing.fileno(), 1)
    try:
        _Driver(folder, replies).serve(requests, *pickle.load(requests))
    finally:  # memdeck does the same, unless it was killed.
        end_descendants(os.getpid())
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)


if __name__ == "__main__":
    _main(sys.argv[1])

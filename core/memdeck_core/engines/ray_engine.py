"""Running parts as Ray tasks, on a cluster that is named or on one made for the occasion."""

import importlib.util
import pickle
import shutil
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from importlib.metadata import version
from itertools import count, islice
from typing import Any

from memdeck_core.engines import surroundings
from memdeck_core.engines.address import is_loopback, require_reachable
from memdeck_core.engines.engine import Engine, EngineError, P, T
from memdeck_core.engines.link import Link
from memdeck_core.engines.worker import result_of
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import one_line

_SECONDS_TO_START = 240
_LOCAL_STARTS = 3
"""Ray gives its processes a fixed time to come up, which a cold or busy machine can miss."""
_TASKS_FOR_A_PROCESSOR, _FEWEST_TASKS = 4, 16
"""How many may be under way. The results of those that finish out of turn wait in memory."""


@contextmanager
def ray_engine(address: str | None = None, progress: Progress = no_progress) -> Iterator[Engine]:
    """An engine on the cluster at `address`; with none, on a local one that ends with the block."""
    _require_ray()
    address = None if address in ("", "local") else address
    if address:
        require_reachable(address)
    for tries_left in reversed(range(1 if address else _LOCAL_STARTS)):
        with _driver(address) as link:
            state, value = _first_reply(link, address, progress)
            if state == "done":
                yield _RayEngine(link, processors=value)
                return
        if state == "missing":
            raise _missing_extra()
        if not tries_left:
            raise _start_failure(address, value)


@contextmanager
def _driver(address: str | None) -> Iterator[Link]:
    with ExitStack() as stack:
        folder = surroundings.private_folder()
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        environ = surroundings.driver_environ()
        if not address:
            environ |= surroundings.confined(folder) | surroundings.PATIENT
        else:
            environ = surroundings.ONE_TRY | environ
            environ |= surroundings.LOOPBACK_ONLY if is_loopback(address) else {}
        link = Link(folder, environ)
        stack.callback(link.close, politely=bool(address))
        link.send((address, {} if address else surroundings.real_home()))
        yield link


class _RayEngine:
    def __init__(self, link: Link, processors: int) -> None:
        self._link = link
        self._most_tasks = max(_FEWEST_TASKS, _TASKS_FOR_A_PROCESSOR * processors)
        self._numbers = count(1)

    def map(
        self, work: Callable[[P, Progress], T], parts: Sequence[P], stage: str, progress: Progress
    ) -> Iterator[T]:
        function, waiting, running = pickle.dumps(work), iter(parts), deque[int]()
        done, total = 0, sum(map(len, parts))
        try:
            for part in parts:
                for later in islice(waiting, self._most_tasks - len(running)):
                    running.append(next(self._numbers))
                    self._link.send((running[-1], (function, pickle.dumps(later))))
                state, value = self._link.reply(running[0], partial(progress, stage, done, total))
                running.popleft()
                if state != "done":
                    raise _task_failure(state, value)
                yield result_of(value)
                done += len(part)
        finally:
            for number in running:
                self._link.cancel(number)


def _require_ray() -> None:
    try:
        found = importlib.util.find_spec("ray")
    except ImportError:
        found = None
    if not (found and found.origin):  # Any folder called ray is found, with no origin.
        raise _missing_extra()


def _missing_extra() -> EngineError:
    return EngineError(
        "--engine ray needs memdeck's `ray` extra.",
        "Install memdeck again with it: `pip install '.[ray]'` in its checkout "
        "(or the same with pipx or uv).",
    )


def _first_reply(link: Link, address: str | None, progress: Progress) -> tuple[str, Any]:
    """How many processors the cluster has, once the driver has joined it, or else why not."""
    deadline = time.monotonic() + _SECONDS_TO_START

    def meanwhile() -> None:
        progress("Connecting to Ray" if address else "Starting Ray", 0, 0)
        if time.monotonic() > deadline:
            raise _start_failure(address, f"it did not answer within {_SECONDS_TO_START} s")

    return link.reply(0, meanwhile)


def _start_failure(address: str | None, why: str) -> EngineError:
    if not address:
        return EngineError(f"Ray did not start: {one_line(why, 300)}.", "Use --engine local.")
    return EngineError(
        f"Could not join the Ray cluster at {one_line(address)}: {one_line(why, 300)}.",
        "HOST:PORT works on one of its nodes, and ray://HOST:PORT elsewhere. "
        "Both ends need the same Ray and Python, and the cluster's token if it has one.",
    )


def _task_failure(state: str, why: str) -> EngineError:
    if state == "unfit":
        return EngineError(
            f"A Ray worker lacks memdeck {version('memdeck')}: {one_line(why, 200)}.",
            "Install that version on every node, in the Python that runs Ray.",
        )
    return EngineError(
        f"Ray could not finish a task: {one_line(why, 300)}.",
        "Check the cluster and its memory, and run this again.",
    )

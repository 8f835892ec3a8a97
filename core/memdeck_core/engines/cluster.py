"""The Ray engine, on a cluster that the user names or on a local one made for the occasion.

This side never imports Ray. It starts `driver.py` as a process, and talks to it over pipes.
"""

import importlib.util
import ipaddress
import os
import pickle
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from importlib.metadata import version
from itertools import count, islice
from pathlib import Path
from typing import IO, Any, cast
from urllib.parse import urlsplit

from memdeck_core.engines.driver import end_descendants
from memdeck_core.engines.engine import Engine, EngineError, P, T
from memdeck_core.engines.worker import unpack_result
from memdeck_core.errors import BadInputError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import one_line

_AUTO_ADDRESS = "auto"
_SECONDS_TO_CONNECT = 5
_SECONDS_TO_START = 240
_SECONDS_TO_DISCONNECT = 3
_SECONDS_BETWEEN_REPORTS = 0.1
_LOCAL_START_ATTEMPTS = 3
"""Ray gives its processes a fixed time to come up, which a cold or busy machine can miss."""
_TASKS_PER_PROCESSOR = 4
"""Only so many tasks run at once, since results that come out of turn wait in memory."""
_SMALLEST_TASK_LIMIT = 16
_LONGEST_TEMP_PATH = 20
"""Ray puts sockets 70 characters deep in its folder, and a socket's path can have about 104."""

_HOME_VARIABLES = ("HOME", "USERPROFILE")
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
"""On any system, Ray then takes 127.0.0.1 for its address, and seeks no route to 8.8.8.8."""
_LONG_TIMEOUTS = {
    "RAY_gcs_server_port_wait_time_s": "120",
    "RAY_health_check_failure_threshold": "60",
    "RAY_worker_register_timeout_seconds": "300",
}
"""These stop Ray from giving up a cluster's only node for dead when the machine is busy."""
_ONE_TRY = {"RAY_NUM_REDIS_GET_RETRIES": "1"}
"""At a port that answers but is not Ray's, each of its twenty tries takes most of a minute."""


@contextmanager
def ray_engine(address: str | None = None, progress: Progress = no_progress) -> Iterator[Engine]:
    """Yield an engine on the cluster at `address`, or on a local one that ends with the block."""
    _require_ray()
    if address in ("", "local"):
        address = None
    if address:
        _require_reachable(address)
    attempts = 1 if address else _LOCAL_START_ATTEMPTS
    for _ in range(attempts):
        with _start_driver(address) as driver:
            state, value = _wait_for_start(driver, address, progress)
            if state == "done":
                yield _RayEngine(driver, processors=value)
                return
        if state == "missing":
            raise _missing_extra()
    raise _start_failure(address, value)


class _RayEngine:
    """This engine sends each part to the driver as a task."""

    def __init__(self, driver: "_DriverProcess", processors: int) -> None:
        self._driver = driver
        self._task_limit = max(_SMALLEST_TASK_LIMIT, _TASKS_PER_PROCESSOR * processors)
        self._numbers = count(1)

    def map(
        self, work: Callable[[P, Progress], T], parts: Sequence[P], stage: str, progress: Progress
    ) -> Iterator[T]:
        """Yield the result for each part in order, while later parts are being worked on."""
        function = pickle.dumps(work)
        unsent = iter(parts)
        running: deque[int] = deque()
        total = sum(map(len, parts))
        done = 0
        try:
            for part in parts:
                for next_part in islice(unsent, self._task_limit - len(running)):
                    number = next(self._numbers)
                    running.append(number)
                    self._driver.send((number, (function, pickle.dumps(next_part))))
                report = partial(progress, stage, done, total)
                state, value = self._driver.wait_for_reply(running[0], report)
                running.popleft()
                if state != "done":
                    raise _task_failure(state, value)
                yield unpack_result(value)
                done += len(part)
        finally:
            for number in running:
                self._driver.cancel(number)


class _DriverProcess:
    """This is memdeck's end of the pipes to the driver. Threads may share it."""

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
        self._send_lock = threading.Lock()
        self._changed = threading.Condition()
        self._replies: dict[int, tuple[str, Any]] = {}
        self._cancelled: set[int] = set()
        self._has_ended = False
        threading.Thread(target=self._read_replies, name="ray-replies", daemon=True).start()

    def send(self, request: tuple[Any, ...]) -> None:
        """Send a request. If the driver is gone, `wait_for_reply` reports that."""
        with self._send_lock, suppress(OSError, ValueError):
            self._requests.write(pickle.dumps(request))
            self._requests.flush()

    def wait_for_reply(self, number: int, meanwhile: Callable[[], None]) -> tuple[str, Any]:
        """Return the state and value of a reply. `meanwhile` is called often, and may raise."""

        def is_answered() -> bool:
            return number in self._replies or self._has_ended

        while True:
            meanwhile()
            with self._changed:
                if self._changed.wait_for(is_answered, _SECONDS_BETWEEN_REPORTS):
                    return self._replies.pop(number, ("failed", "the connection was lost"))

    def cancel(self, number: int) -> None:
        """Stop a task, or drop its reply if it has finished."""
        with self._changed:
            if self._replies.pop(number, None):
                return
            self._cancelled.add(number)
        self.send((number, None))

    def close(self, *, disconnect: bool) -> None:
        """End the driver. With `disconnect`, it gets a moment to leave a cluster that lives on."""
        try:
            if disconnect:
                with suppress(OSError, subprocess.TimeoutExpired):
                    self._requests.close()
                    self._process.wait(_SECONDS_TO_DISCONNECT)
        finally:
            if self._process.poll() is None:
                end_descendants(self._process.pid)
                self._process.kill()
                self._process.wait()
            with suppress(OSError):
                self._requests.close()

    def _read_replies(self) -> None:
        replies = cast(IO[bytes], self._process.stdout)
        with replies, suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                number, state, value = pickle.load(replies)
                with self._changed:
                    if number not in self._cancelled:
                        self._replies[number] = (state, value)
                    self._changed.notify_all()
        with self._changed:
            self._has_ended = True
            self._changed.notify_all()


@contextmanager
def _start_driver(address: str | None) -> Iterator[_DriverProcess]:
    with ExitStack() as stack:
        folder = _make_private_folder()
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        driver = _DriverProcess(folder, _driver_environ(address, folder))
        stack.callback(driver.close, disconnect=bool(address))
        # A local cluster's workers need the real home folder, for its models and credentials.
        worker_environ = {} if address else dict.fromkeys(_HOME_VARIABLES, str(Path.home()))
        driver.send((address, worker_environ))
        yield driver


def _wait_for_start(
    driver: _DriverProcess, address: str | None, progress: Progress
) -> tuple[str, Any]:
    """Return the driver's first reply: the number of processors, or why it could not start."""
    deadline = time.monotonic() + _SECONDS_TO_START

    def meanwhile() -> None:
        progress("Connecting to Ray" if address else "Starting Ray", 0, 0)
        if time.monotonic() > deadline:
            raise _start_failure(address, f"it did not answer within {_SECONDS_TO_START} s")

    return driver.wait_for_reply(0, meanwhile)


def _make_private_folder() -> Path:
    """Make a folder for Ray's logs, sockets and spilled objects, which only this user can enter."""
    is_too_long = len(os.fsencode(tempfile.gettempdir())) > _LONGEST_TEMP_PATH
    parent = "/tmp" if is_too_long and os.name == "posix" else None
    return Path(tempfile.mkdtemp(prefix="memdeck", dir=parent))


def _driver_environ(address: str | None, folder: Path) -> dict[str, str]:
    environ = dict(os.environ)
    environ.pop("RAY_ADDRESS", None)
    environ["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in sys.path)
    environ["RAY_USAGE_STATS_ENABLED"] = "0"
    environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # Or Ray would upload the working directory.
    if not address:
        return environ | _confine_to(folder) | _LONG_TIMEOUTS
    if _is_loopback(address):
        environ |= _LOOPBACK_ONLY
    return _ONE_TRY | environ


def _confine_to(folder: Path) -> dict[str, str]:
    """Prepare a folder, and return the variables that keep a new cluster to it and to this user."""
    # Even with statistics off, Ray asks three clouds' metadata addresses where it is running,
    # unless it finds this file in the home folder.
    (folder / "ray_bootstrap_config.yaml").write_text("{}", "utf-8")
    return {
        **_LOOPBACK_ONLY,
        **dict.fromkeys((*_HOME_VARIABLES, "RAY_TMPDIR"), str(folder)),
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": secrets.token_hex(32),
    }


def _require_ray() -> None:
    try:
        module = importlib.util.find_spec("ray")
    except ImportError:
        module = None
    if module is None or not module.origin:  # Any folder called ray is found, with no origin.
        raise _missing_extra()


def _require_reachable(address: str) -> None:
    """Fail at once if nothing answers at the address. Ray would go on trying for minutes."""
    if address == _AUTO_ADDRESS:
        return
    try:
        socket.create_connection(_host_and_port(address), _SECONDS_TO_CONNECT).close()
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise EngineError(
            f"The Ray cluster at {one_line(address)} cannot be reached: {reason}.",
            "Check the address, or leave out --ray-address and RAY_ADDRESS for a local cluster.",
        ) from None


def _is_loopback(address: str) -> bool:
    if address == _AUTO_ADDRESS:
        return False
    host, _ = _host_and_port(address)
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _host_and_port(address: str) -> tuple[str, int]:
    with suppress(ValueError):
        parts = urlsplit(address if "://" in address else f"//{address}")
        if parts.scheme in ("", "ray") and parts.hostname and parts.port:
            return parts.hostname, parts.port
    raise BadInputError(
        f"'{one_line(address, 80)}' is not the address of a Ray cluster.",
        f"Give HOST:PORT or {_AUTO_ADDRESS} on one of its nodes, and ray://HOST:PORT elsewhere.",
    )


def _missing_extra() -> EngineError:
    return EngineError(
        "--engine ray needs memdeck's `ray` extra.",
        "Install memdeck again with it: `pip install '.[ray]'` in its checkout "
        "(or the same with pipx or uv).",
    )


def _start_failure(address: str | None, reason: str) -> EngineError:
    if not address:
        return EngineError(f"Ray did not start: {one_line(reason, 300)}.", "Use --engine local.")
    return EngineError(
        f"Could not join the Ray cluster at {one_line(address)}: {one_line(reason, 300)}.",
        "HOST:PORT works on one of its nodes, and ray://HOST:PORT elsewhere. "
        "Both ends need the same Ray and Python, and the cluster's token if it has one.",
    )


def _task_failure(state: str, reason: str) -> EngineError:
    if state == "unfit":
        return EngineError(
            f"A Ray worker lacks memdeck {version('memdeck')}: {one_line(reason, 200)}.",
            "Install that version on every node, in the Python that runs Ray.",
        )
    return EngineError(
        f"Ray could not finish a task: {one_line(reason, 300)}.",
        "Check the cluster and its memory, and run this again.",
    )

"""memdeck's own log: actions by id, and where unexpected errors arose.

Erasure cannot reach it, so it takes no free text. That rules out an exception's message too,
which may quote a memory, a query or a key.
"""

import errno
import logging
import os
import platform
import re
import time
import traceback
from collections.abc import Iterator
from contextlib import closing
from logging.handlers import RotatingFileHandler
from pathlib import Path

from memdeck_core.config.places import Places
from memdeck_core.config.settings import Settings

MAX_BYTES = 500_000
_OLD_FILES = 2
_MOST_FRAMES = 60
_CREDENTIALS_IN_A_URI = re.compile(r"(?<=://).*@|(?<=.)\?.*")


def log_failure(error: BaseException) -> str:
    """Record an unexpected error. Gives a sentence that names the log, or "" if it is not there."""
    from importlib import metadata

    try:
        path = Places(os.environ, Path.cwd()).log_file
        version = metadata.version("memdeck")
    except (OSError, RuntimeError, metadata.PackageNotFoundError):
        return ""
    heading = f"memdeck {version}, Python {platform.python_version()}, {platform.platform()}"
    written = _write(path, logging.ERROR, "\n".join([heading, *_origins(error, set())]))
    return f"The traceback is in {path}." if written else ""


def log_action(settings: Settings, action: str, kind: str, state: str) -> None:
    """Record that the action with this id in the journal has reached `state`."""
    store = settings.store
    shown = _CREDENTIALS_IN_A_URI.sub("", store) if "://" in store else store
    _write(settings.places.log_file, logging.INFO, f"action {action} ({kind}) {state} in {shown!r}")


def _origins(error: BaseException, seen: set[int]) -> Iterator[str]:
    """The type and frames of the error, then of each one behind it."""
    if id(error) in seen:
        return
    code = errno.errorcode.get(error.errno or 0, "") if isinstance(error, OSError) else ""
    kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    yield f"{'from ' if seen else ''}{kind} {code}".rstrip()
    seen.add(id(error))
    for frame in traceback.extract_tb(error.__traceback__, -_MOST_FRAMES):
        yield f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}'
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for earlier in (*members, error.__cause__ or error.__context__):
        if earlier is not None:
            yield from _origins(earlier, seen)


class _Handler(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """The default prints the failure, which would draw over the dashboard."""
        raise OSError("The log cannot be written.")


def _write(path: Path, level: int, message: str) -> bool:
    """The file is open for one record only, so that any process can rotate it, on Windows too."""
    formatter = logging.Formatter("%(asctime)s %(levelname)s [%(process)d] %(message)s")
    formatter.converter, formatter.datefmt = time.gmtime, "%Y-%m-%dT%H:%M:%SZ"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = _Handler(path, "a", MAX_BYTES, _OLD_FILES, "utf-8", errors="backslashreplace")
        with closing(handler):
            handler.setFormatter(formatter)
            handler.handle(logging.LogRecord("memdeck", level, "", 0, message, None, None))
    except (OSError, ValueError):
        return False
    return True

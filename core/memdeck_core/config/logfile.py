"""memdeck's own log, which records actions by id and where unexpected errors arose.

Erasure cannot reach the log, so it takes no free text. That rules out an exception's message
too, which may quote a memory, a query or a key.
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
_MAX_FRAMES = 60
_CREDENTIALS_IN_A_URI = re.compile(r"(?<=://).*@|(?<=.)\?.*")


def log_failure(error: BaseException) -> str:
    """Record an unexpected error. Return a sentence that names the log, or "" if that failed."""
    from importlib import metadata  # This is slow to import, and only a failure needs it.

    try:
        path = Places(os.environ, Path.cwd()).log_file
        version = metadata.version("memdeck")
    except (OSError, RuntimeError, metadata.PackageNotFoundError):
        return ""
    heading = f"memdeck {version}, Python {platform.python_version()}, {platform.platform()}"
    lines = [heading, *_traceback_lines(error, set())]
    written = _write(path, logging.ERROR, "\n".join(lines))
    return f"The traceback is in {path}." if written else ""


def log_action(settings: Settings, action: str, kind: str, state: str) -> None:
    """Record that the action with this id in the journal has reached `state`."""
    store = settings.store
    shown = _CREDENTIALS_IN_A_URI.sub("", store) if "://" in store else store
    _write(settings.places.log_file, logging.INFO, f"action {action} ({kind}) {state} in {shown!r}")


def _traceback_lines(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Yield the type and frames of the error, and then of each error behind it."""
    if id(error) in seen:
        return
    code = errno.errorcode.get(error.errno or 0, "") if isinstance(error, OSError) else ""
    kind = f"{type(error).__module__}.{type(error).__qualname__}".removeprefix("builtins.")
    prefix = "from " if seen else ""
    yield f"{prefix}{kind} {code}".rstrip()
    seen.add(id(error))
    for frame in traceback.extract_tb(error.__traceback__, -_MAX_FRAMES):
        yield f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}'
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for earlier in (*members, error.__cause__ or error.__context__):
        if earlier is not None:
            yield from _traceback_lines(earlier, seen)


class _RaisingHandler(RotatingFileHandler):
    """A handler that raises when it cannot write."""

    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """Raise. The base class prints the failure, which would draw over the dashboard."""
        raise OSError("The log cannot be written.")


def _write(path: Path, level: int, message: str) -> bool:
    """Append one record, and return whether that worked.

    The file is open for that record only, so that any process can rotate it, on Windows too.
    """
    formatter = logging.Formatter(
        "%(asctime)s %(levelname)s [%(process)d] %(message)s", datefmt="%Y-%m-%dT%H:%M:%SZ"
    )
    formatter.converter = time.gmtime
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        handler = _RaisingHandler(
            path, "a", MAX_BYTES, _OLD_FILES, "utf-8", errors="backslashreplace"
        )
        with closing(handler):
            handler.setFormatter(formatter)
            handler.handle(logging.LogRecord("memdeck", level, "", 0, message, None, None))
    except (OSError, ValueError):
        return False
    return True

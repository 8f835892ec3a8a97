"""Running one task in a Ray worker, and unpacking its result afterwards.

Ray writes whatever a task raises to its logs, and that could quote a memory. So a task never
raises: it returns its failure as a result.
"""

import pickle
import socket
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from memdeck_core import errors
from memdeck_core.engines.engine import EngineError
from memdeck_core.progress import no_progress
from memdeck_core.text.display import one_line
from memdeck_core.text.secrets import mask


class _TaskFailure(NamedTuple):
    """A task returns this in place of the error that it raised."""

    error_type: type[errors.MemdeckError]
    cause: str
    remedy: str


def run_task(work: bytes, part: bytes) -> bytes:
    """Run a pickled function on a pickled part, and return the pickled result or failure."""
    where = f"On the Ray worker {socket.gethostname()}:"
    try:
        function = _load_function(work)
        return pickle.dumps(function(pickle.loads(part), no_progress))
    except errors.MemdeckError as error:
        bases = type(error).__mro__
        error_type = next(base for base in bases if base.__module__ == errors.__name__)
        return pickle.dumps(_TaskFailure(error_type, f"{where} {error.cause}", error.remedy))
    except Exception as error:  # noqa: BLE001
        cause = f"{where} {type(error).__name__}: {one_line(mask(str(error)), 200)}."
        remedy = "Check that it has the same packages as this machine, or use --engine local."
        return pickle.dumps(_TaskFailure(EngineError, cause, remedy))


def unpack_result(reply: bytes) -> Any:
    """Return what a task's function returned, or raise what it raised."""
    result = pickle.loads(reply)
    if isinstance(result, _TaskFailure):
        raise result.error_type(result.cause, result.remedy)
    return result


@lru_cache(maxsize=1)
def _load_function(work: bytes) -> Callable[..., Any]:
    """Unpickle the function once for all its tasks, so that it loads any model only once."""
    function: Callable[..., Any] = pickle.loads(work)
    return function

"""A task on its way to a worker, at work there, and on its way back.

Ray writes what a task raises to its logs, so a task raises nothing: a failure is a result.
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


class _Failure(NamedTuple):
    kind: type[errors.MemdeckError]
    cause: str
    remedy: str


def run(work: bytes, part: bytes) -> bytes:
    """In the worker."""
    where = f"On the Ray worker {socket.gethostname()}:"
    try:
        return pickle.dumps(_function(work)(pickle.loads(part), no_progress))
    except errors.MemdeckError as error:
        kind = next(kind for kind in type(error).__mro__ if kind.__module__ == errors.__name__)
        return pickle.dumps(_Failure(kind, f"{where} {error.cause}", error.remedy))
    except Exception as error:  # noqa: BLE001
        cause = f"{where} {type(error).__name__}: {one_line(mask(str(error)), 200)}."
        remedy = "Check that it has the same packages as this machine, or use --engine local."
        return pickle.dumps(_Failure(EngineError, cause, remedy))


def result_of(reply: bytes) -> Any:
    """What the work returned, or else what it raised."""
    if isinstance(result := pickle.loads(reply), _Failure):
        raise result.kind(result.cause, result.remedy)
    return result


@lru_cache(maxsize=1)
def _function(work: bytes) -> Callable[..., Any]:
    """It is kept from task to task, and with it any model that it has loaded."""
    function: Callable[..., Any] = pickle.loads(work)
    return function

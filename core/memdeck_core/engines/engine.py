"""The interface of an engine, and the default engine, which works in this process."""

from collections.abc import Callable, Iterator, Sequence, Sized
from functools import partial
from typing import Protocol, TypeVar

from memdeck_core.errors import MemdeckError
from memdeck_core.progress import Progress

P = TypeVar("P", bound=Sized)
T = TypeVar("T")


class EngineError(MemdeckError):
    """An engine could not start, or could not finish its tasks."""


class Engine(Protocol):
    """An engine runs one function over the parts of a long job."""

    def map(
        self, work: Callable[[P, Progress], T], parts: Sequence[P], stage: str, progress: Progress
    ) -> Iterator[T]:
        """Yield `work(part, progress)` for each part, in order. Progress counts their lengths.

        `work` may run more than once, and in another process. So it must write nothing, and it,
        the parts and the results must be picklable. Every engine gives the same results, as long
        as the parts are cut without regard to the engine.
        """


class InProcess:
    """This engine works through the parts one by one, in the calling thread."""

    def map(
        self, work: Callable[[P, Progress], T], parts: Sequence[P], stage: str, progress: Progress
    ) -> Iterator[T]:
        """Yield the result for each part, and pass on the progress made within it."""
        total = sum(map(len, parts))

        def report(start: int, size: int, _stage: str, steps_done: int, steps: int) -> None:
            done_in_part = size * steps_done // steps if steps else 0
            progress(stage, start + done_in_part, total)

        done = 0
        for part in parts:
            progress(stage, done, total)
            yield work(part, partial(report, done, len(part)))
            done += len(part)


LOCAL: Engine = InProcess()

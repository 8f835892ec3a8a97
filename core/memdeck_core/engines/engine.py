"""What every engine offers, and the one that needs nothing."""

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
    def map(
        self, work: Callable[[P, Progress], T], parts: Sequence[P], stage: str, progress: Progress
    ) -> Iterator[T]:
        """`work(part, progress)` for each part, in their order. Progress counts their lengths.

        `work` may run more than once and in another process. So it writes nothing, and it, the
        parts and the results can be pickled. Cut the parts without regard to the engine, and
        every engine gives the same results.
        """


class InProcess:
    def map(
        self, work: Callable[[P, Progress], T], parts: Sequence[P], stage: str, progress: Progress
    ) -> Iterator[T]:
        def report(before: int, size: int, _: str, done: int, of: int) -> None:
            progress(stage, before + (size * done // of if of else 0), total)

        before, total = 0, sum(map(len, parts))
        for part in parts:
            progress(stage, before, total)
            yield work(part, partial(report, before, len(part)))
            before += len(part)


LOCAL: Engine = InProcess()

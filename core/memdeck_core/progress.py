"""How long work reports its progress, and how that reads on screen."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")

Progress = Callable[[str, int, int], None]
"""A callback that takes the stage, the work done, and the total, which is 0 when unknown.

The callback may raise `CancelledError` to stop the work.
"""

_ITEMS_BETWEEN_REPORTS = 256


def no_progress(stage: str, done: int, total: int) -> None:
    """Ignore a report. This is the default for callers that show nothing."""


def with_progress(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    """Yield the items, and report now and then, which also gives the chance to cancel."""
    for done, item in enumerate(items):
        if done % _ITEMS_BETWEEN_REPORTS == 0:
            progress(stage, done, len(items))
        yield item


def progress_text(stage: str, done: int, total: int) -> str:
    """Return a report in words, such as "Embedding: 10 of 250"."""
    return f"{stage}: {done:,} of {total:,}" if total else f"{stage}…"

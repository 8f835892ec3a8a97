"""Reporting on a loop over many small things."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from memdeck_core.progress import Progress

T = TypeVar("T")

_ITEMS_BETWEEN_REPORTS = 256


def reporting(items: Sequence[T], stage: str, progress: Progress) -> Iterator[T]:
    """The items, with a report now and then, which is also the chance to cancel."""
    for done, item in enumerate(items):
        if done % _ITEMS_BETWEEN_REPORTS == 0:
            progress(stage, done, len(items))
        yield item

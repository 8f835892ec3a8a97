"""Turning what Lance raises into messages for an operator."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa

from memdeck_core.errors import StoreError

LANCE_ERRORS = (OSError, ValueError, RuntimeError, pa.ArrowException)

_SOURCE_LOCATION = re.compile(r",? (?:location: )?\S+\.rs:\d+:\d+")


def describe(error: BaseException) -> str:
    """Lance's message, without the places in its own source code."""
    return _SOURCE_LOCATION.sub("", str(error)).strip().rstrip(".,")[:400]


def is_conflict(error: BaseException) -> bool:
    """Whether another writer committed first, so that trying again from there can succeed."""
    markers = ("commit conflict", "incompatible transaction", "already exists", "contention")
    return any(marker in str(error).lower() for marker in markers)


@contextmanager
def writing(what: str) -> Iterator[None]:
    try:
        yield
    except LANCE_ERRORS as error:
        raise StoreError(
            f"Could not write {what}: {describe(error)}.",
            "Check the free space and the folder's permissions, then try again.",
        ) from error

"""Grouping concurrent appends into few commits."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from typing import Generic, TypeVar

from memdeck_core.errors import BadInputError

T = TypeVar("T")


class GroupWriter(Generic[T]):
    """Whoever gets the lease commits all the rows that queued up while they waited for it."""

    def __init__(
        self,
        lease: Callable[[], AbstractContextManager[None]],
        commit: Callable[[list[T]], None],
    ) -> None:
        self._lease = lease
        self._commit = commit
        self._queue: dict[Future[None], T] = {}
        self._lock = threading.Lock()

    def write(self, rows: T) -> None:
        """Return once the rows are committed, or raise what kept them out."""
        receipt: Future[None] = Future()
        with self._lock:
            self._queue[receipt] = rows
        try:
            with self._lease():
                if not receipt.done():
                    with self._lock:
                        group, self._queue = self._queue, {}
                    self._flush(group)
        except BaseException:
            with self._lock:
                if self._queue.pop(receipt, None) is not None:
                    raise
        receipt.result()

    def _flush(self, group: dict[Future[None], T]) -> None:
        try:
            self._commit(list(group.values()))
        except BaseException as error:  # noqa: BLE001  (each waiting caller raises it)
            one_at_fault = isinstance(error, BadInputError) and len(group) > 1
            for receipt, rows in group.items():
                if one_at_fault:
                    self._flush({receipt: rows})
                else:
                    receipt.set_exception(error)
        else:
            for receipt in group:
                receipt.set_result(None)

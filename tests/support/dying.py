"""Runs a command that dies, or finds the disk full, at its Nth write to Lance.

`is_killed` does the same within the test's own process.

Usage: python -P dying.py kill|full N WORD...
"""

import errno
import functools
import itertools
import os
import sys
from contextlib import ExitStack
from unittest.mock import patch

import lance
from lance.dataset import DatasetOptimizer

from memdeck.cli.main import main
from memdeck_core.journal import apply

WRITES = (
    (lance, "write_dataset"),
    (lance.LanceDataset, "commit"),
    (lance.LanceDataset, "update_config"),
    (lance.LanceDataset, "cleanup_old_versions"),
    (DatasetOptimizer, "compact_files"),
)


class Killed(BaseException):
    """It passes every handler, so the store is left as a killed process would leave it."""


def is_killed(deck, plan, last_write):
    """Apply the plan until this write to Lance, and tell whether it got that far."""
    writes = itertools.count(1)

    def fatal(real):
        def write(*arguments, **options):
            if next(writes) >= last_write:
                raise Killed
            return real(*arguments, **options)

        return write

    with ExitStack() as patches:
        for owner, name in WRITES:
            patches.enter_context(patch.object(owner, name, fatal(getattr(owner, name))))
        try:
            apply(deck, plan)
        except Killed:
            return True
    return False


def sabotage(how, last):
    count = 0

    def wrap(real):
        @functools.wraps(real)
        def write(*arguments, **options):
            nonlocal count
            count += 1
            if count >= last and how == "full":
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if count >= last:
                os.kill(os.getpid(), 9)
            return real(*arguments, **options)

        return write

    for owner, name in WRITES:
        setattr(owner, name, wrap(getattr(owner, name)))


if __name__ == "__main__":
    sabotage(sys.argv.pop(1), int(sys.argv.pop(1)))
    main()

"""Runs a command that dies, or finds the disk full, at its Nth write to Lance.

Usage: python -P dying.py kill|full N WORD...
"""

import errno
import functools
import os
import sys

import lance
from lance.dataset import DatasetOptimizer

from memdeck.cli.main import main

WRITES = (
    (lance, "write_dataset"),
    (lance.LanceDataset, "commit"),
    (lance.LanceDataset, "update_config"),
    (lance.LanceDataset, "cleanup_old_versions"),
    (DatasetOptimizer, "compact_files"),
)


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

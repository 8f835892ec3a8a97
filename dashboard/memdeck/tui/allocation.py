"""Having freed memory go back to the system, since a dashboard stays open for days."""

import ctypes
import os
import sys
from contextlib import suppress

_MMAP_THRESHOLD, _LARGE_BYTES = -3, 1 << 20


def return_freed_memory() -> None:
    """Call it before Arrow is imported. Left alone, its pool and glibc keep what a scan used."""
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if sys.platform == "linux":
        with suppress(OSError, AttributeError):
            ctypes.CDLL(None).mallopt(_MMAP_THRESHOLD, _LARGE_BYTES)

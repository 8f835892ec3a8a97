"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (stage, done, total); total is 0 when unknown. May raise `CancelledError`."""


def no_progress(stage: str, done: int, total: int) -> None:
    """The default for callers that show nothing."""

"""Pieces of the plugin's plain-text replies."""

from memdeck_core.clock import to_datetime
from memdeck_core.store.memories import Memory
from memdeck_core.tools.fence import quoted


def day(millis: float) -> str:
    return f"{to_datetime(millis):%Y-%m-%d}" if millis > 0 else "never"


def opening(text: str, length: int, ending: str = "...") -> str:
    return quoted(text[:length]) + ending


def entry(number: int, memory: Memory, *, flags: bool = False) -> str:
    """A memory as a search or an injection lists it."""
    row = memory.row
    flagged = flags and (memory.metadata or {}).get("isPotentialDuplicate") is True
    citation = f"[{row['citationSource']}|{row['citationStatus'] or 'pending'}]"
    parts = (
        f"{number}. [{memory.id}]",
        *["(duplicate)"] * flagged,
        *[citation] * bool(row["citationSource"]),
        f"({memory.scope})",
        memory.text,
    )
    return quoted(" ".join(parts))

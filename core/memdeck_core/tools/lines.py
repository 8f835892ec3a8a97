"""Pieces of the plugin's plain-text replies."""

from memdeck_core.clock import to_datetime
from memdeck_core.deck import Deck
from memdeck_core.search.withholding import masker
from memdeck_core.store.memories import Memory
from memdeck_core.tools.fence import quoted


def day(millis: float) -> str:
    return f"{to_datetime(millis):%Y-%m-%d}" if millis > 0 else "never"


def opening(deck: Deck, text: str, length: int, ending: str = "...") -> str:
    """Return the start of a stored text. It is masked first, so that the cut splits no secret."""
    return quoted(masker(deck).start(text, length)[:length]) + ending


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

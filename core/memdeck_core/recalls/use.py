"""How often a memory has been recalled, also where its agent keeps no count."""

import pyarrow.compute as pc

from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.progress import no_progress
from memdeck_core.store.memories import Memory
from memdeck_core.text.display import counted


def describe_use(deck: Deck, memory: Memory) -> str:
    """Say how often a memory was recalled and when last, by its counters or the agent's history."""
    if deck.memories().counts_recalls:
        text = _times(memory.recall_count, memory.last_recalled) or "never"
        projects = f", in {counted(memory.project_count, 'project')}"
        return text + projects if memory.project_count else text
    history = deck.agent.recall_history
    stamps = history.usage_stamps(no_progress) if history else None
    if stamps is None:
        return "not available"
    times = stamps["at"].filter(pc.equal(stamps["id"], memory.id)).to_pylist()
    return _times(len(times), max(times, default=0)) or "in no conversation on record"


def _times(count: int, last: int) -> str:
    return f"{counted(count, 'time')}, last {format_time(last)}" if count or last else ""

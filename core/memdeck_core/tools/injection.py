"""The block that a client puts into a prompt."""

import uuid
from collections.abc import Sequence

from memdeck_core.search.plugin_injection import estimate_tokens
from memdeck_core.search.results import Hit
from memdeck_core.tools.fence import fenced
from memdeck_core.tools.lines import entry

_HEADER = "[Memory Recall - optional historical context]"


def injection_block(hits: Sequence[Hit], recall_id: str | None) -> str:
    """It names the recall, since a client that has only this text needs that to report a reply."""
    if not hits:
        return ""
    entries = (entry(number, hit.memory) for number, hit in enumerate(hits, 1))
    footer = [f"recall_id: {recall_id}"] if recall_id else []
    return "\n".join((_HEADER, fenced("\n\n".join(entries)), *footer))


def within_budget(hits: Sequence[Hit], tokens: int) -> list[Hit]:
    """The best that fit, frame included. One that is too long is passed over, never cut."""
    kept: list[Hit] = []
    for hit in hits:
        if estimate_tokens(injection_block([*kept, hit], str(uuid.UUID(int=0)))) <= tokens:
            kept.append(hit)
    return kept

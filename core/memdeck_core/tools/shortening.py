"""Shortening a memory for a prompt, as `injection.summarization` asks. The store keeps it whole."""

import re

from memdeck_core.config.agent import Injection
from memdeck_core.episodes.extracts import gist

# The plugin's own limits.
_PROSE_KEPT_WHOLE = 300
_CODE_KEPT_WHOLE = 500
_LINES_OF_CODE = 15

_FENCED = re.compile(r"(```.*?```)", re.DOTALL)
_CUT = "..."


def shortened(text: str, injection: Injection) -> str:
    if injection.summarization == "none" or len(text) <= _PROSE_KEPT_WHOLE:
        return text
    room = injection.summary_target_chars
    if injection.summarization == "truncate":
        return _start(text, room)
    parts = _FENCED.split(text)  # Prose and code in turn.
    room //= 2 if len(parts) > 1 else 1
    kept = (_code(p) if place % 2 else _prose(p.strip(), room) for place, p in enumerate(parts))
    return "\n".join(filter(None, kept))


def _prose(text: str, room: int) -> str:
    return text if len(text) <= max(room, _PROSE_KEPT_WHOLE) else _start(gist(text, room), room)


def _code(block: str) -> str:
    lines = block.split("\n")
    if len(block) <= _CODE_KEPT_WHOLE or len(lines) <= _LINES_OF_CODE:
        return block
    return "\n".join((*lines[:_LINES_OF_CODE], _CUT, "```"))


def _start(text: str, room: int) -> str:
    return text if len(text) <= room else text[: room - len(_CUT)] + _CUT

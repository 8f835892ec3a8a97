"""Cutting down a long prompt, since a client's hook sends whatever was typed or pasted."""

import re

from memdeck_core.text.secrets import redact

_LONGEST_QUERY = 2000
_CHARS_SCREENED = 10_000
"""This much of each end is searched for secrets before the cut, so that the cut splits none."""
_LONGEST_SENTENCE = 300
_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|(?<=[。？！])|\n")


def queries_for(prompt: str) -> list[str]:
    """Return what to search for. The first is the prompt, without its middle if it is long.

    A long prompt is mostly pasted material, which would drown the request before or after it. So
    its first and last sentences are searched for on their own too.
    """
    if len(prompt) <= _LONGEST_QUERY:
        return [prompt]
    prompt = prompt.strip()
    start = redact(prompt[:_CHARS_SCREENED])[: _LONGEST_QUERY // 2]
    end = redact(prompt[-_CHARS_SCREENED:])[-_LONGEST_QUERY // 2 :]
    first = _SENTENCE_END.split(start)[0][:_LONGEST_SENTENCE]
    last = _SENTENCE_END.split(end.rstrip(".?!。？！"))[-1][-_LONGEST_SENTENCE:]
    return [f"{start}\n…\n{end}", *(each for each in (first, last) if each.strip())]

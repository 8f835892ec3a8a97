"""Two texts with their differences marked, in a way that needs no colour."""

import unicodedata

from textual.content import Content

from memdeck.tui.widgets.text import safe
from memdeck_core.text import DiffRun, find, mask, word_diff

_KEPT_AROUND_A_CHANGE = 300
_LONGEST_CHANGE = 2000


def marked_differences(first: str, second: str, *, reveal: bool) -> tuple[Content, Content]:
    """It reads both texts whole, so call it in a thread."""
    one, other = word_diff(*((first, second) if reveal else (mask(first), mask(second))))
    if not reveal and _secrets(first) != _secrets(second):
        other += [DiffRun(" ", changed=False), DiffRun("a hidden secret differs", changed=True)]
    return _content(one), _content(other)


def _secrets(text: str) -> list[str]:
    return [text[secret.start : secret.end] for secret in find(text)]


def _content(runs: list[DiffRun]) -> Content:
    return Content("").join(map(_piece, runs))


def _piece(run: DiffRun) -> Content:
    most = _LONGEST_CHANGE if run.changed else 2 * _KEPT_AROUND_A_CHANGE
    text = run.text
    if len(text) > most + 100:
        text = f"{text[: most // 2]} … {len(text) - most:,} characters … {text[-most // 2 :]}"
    if not run.changed:
        return safe(text)
    if text.isspace():
        text = text.replace(" ", "·").replace("\t", "→").replace("\n", "↵\n")
    # An invisible difference is the one most worth showing.
    text = "".join(f"<U+{ord(c):04X}>" if unicodedata.category(c) == "Cf" else c for c in text)
    words = text.strip(" ")
    before, _, after = text.partition(words)
    return safe(before) + safe(f"«{words}»", "bold $text-warning on $warning-muted") + safe(after)

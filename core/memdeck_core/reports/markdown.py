"""A document as Markdown."""

import re
from collections.abc import Iterable, Sequence

from memdeck_core.reports.blocks import Block, Bullets, Callout, Heading, Paragraph, Table
from memdeck_core.text.display import printable

# What could open markup, a link, an image, a mention or a formula; and a list, at a line's start.
_ACTIVE = re.compile(r"[\\`*_\[\]<>|~&#$@]|:(?=//)|(?<=www)\.|^[-+=]", re.IGNORECASE)
_NUMBERED = re.compile(r"^(\d+)([.)] )")


def to_markdown(blocks: Iterable[Block]) -> str:
    return "\n\n".join(filter(None, map(_block, blocks))) + "\n"


def _block(block: Block) -> str:
    match block:
        case Heading(text, level):
            return f"{'#' * level} {_text(text)}"
        case Paragraph(text):
            return _text(text)
        case Callout(text):
            return f"**{_text(text)}**"
        case Bullets(lines):
            return "\n".join(f"- {_text(line)}" for line in lines)
        case Table(headers, rows):
            return "\n".join([_row(headers), "|" + "---|" * len(headers), *map(_row, rows)])
        case _:
            return ""


def _row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(map(_text, cells))} |"


def _text(text: str) -> str:
    escaped = _ACTIVE.sub(r"\\\g<0>", " ".join(printable(text).split()))
    return _NUMBERED.sub(r"\1\\\2", escaped)

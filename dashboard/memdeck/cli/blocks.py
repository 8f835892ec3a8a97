"""Printing the views that the core builds for both the command line and the dashboard."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable

from memdeck.cli import output
from memdeck_core import reports


def print_blocks(blocks: Iterable[reports.ViewBlock]) -> None:
    """Print each block on lines of its own."""
    for block in blocks:
        match block:
            case reports.Paragraph(text) | reports.Heading(text):
                output.say(text)
            case reports.TableBlock(headers, rows):
                output.table([header.upper() for header in headers], rows)
            case reports.FieldList(texts):
                output.fields(texts.items())
            case reports.StatusLine(level, text, remedy):
                output.say(f"{level.symbol} {text}")
                if remedy:
                    output.say(textwrap.indent(remedy, "  "))

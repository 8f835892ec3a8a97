"""The parts from which views and reports are built, whatever then draws them.

The core builds a list of blocks once. The command line, the dashboard, Markdown and HTML each
have one function that draws such a list. All text here is plain and untrusted, so each of those
functions has to make it safe in its own way.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from memdeck_core.adapter.checks import HealthLevel
    from memdeck_core.audit.estimates import Estimate


@dataclass(frozen=True)
class Paragraph:
    """Some prose. In a terminal, an empty paragraph is a blank line."""

    text: str


@dataclass(frozen=True)
class Heading:
    """The title of a section. Level 1 is the title of a whole document."""

    text: str
    level: int = 2


@dataclass(frozen=True)
class TableBlock:
    """Rows of text under their headers."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class RateTable(TableBlock):
    """A table with one estimate for each row, whose interval is drawn where that is possible."""

    estimates: Sequence[Estimate]


@dataclass(frozen=True)
class StatusLine:
    """A sentence after the symbol of its level, followed by a remedy if there is one."""

    level: HealthLevel
    text: str
    remedy: str = ""


@dataclass(frozen=True)
class FieldList:
    """Labels, each with a text of one or more lines beside it."""

    texts: Mapping[str, str]


@dataclass(frozen=True)
class Callout:
    """A report's verdict, set apart from the rest."""

    text: str
    tone: str
    """The value of a `ReleaseDecision`, which chooses the colour."""


@dataclass(frozen=True)
class Bullets:
    """A list with one sentence in each item."""

    lines: Sequence[str]


@dataclass(frozen=True)
class HistoryChart:
    """A chart of one rate, audit after audit. A format without charts leaves it out."""

    title: str
    points: Sequence[tuple[str, Estimate]]


@dataclass(frozen=True)
class CountChart:
    """A bar for each count. A format without charts leaves it out."""

    title: str
    counts: Mapping[str, int]


ViewBlock = Paragraph | Heading | TableBlock | StatusLine | FieldList
"""What the command line and the dashboard can draw."""
ReportBlock = Paragraph | Heading | TableBlock | Callout | Bullets | HistoryChart | CountChart
"""What Markdown and HTML can draw."""

BLANK_LINE = Paragraph("")

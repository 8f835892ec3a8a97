"""The parts of a document, whatever its format. Their text is plain, and untrusted."""

from collections.abc import Sequence
from dataclasses import dataclass

from memdeck_core.audit.estimates import Estimate


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Callout:
    text: str
    tone: str
    """A decision's value."""


@dataclass(frozen=True)
class Bullets:
    lines: Sequence[str]


@dataclass(frozen=True)
class Table:
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Bar:
    label: str
    estimate: Estimate


@dataclass(frozen=True)
class Intervals:
    """A chart of rates, one a row. It repeats a table, so a format without charts drops it."""

    title: str
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Series:
    """A chart of one rate, audit after audit."""

    title: str
    bars: Sequence[Bar]


@dataclass(frozen=True)
class Counts:
    title: str
    counts: dict[str, int]


Chart = Intervals | Series | Counts
Block = Heading | Paragraph | Callout | Bullets | Table | Chart

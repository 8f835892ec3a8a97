"""The columns of the two lists."""

from collections.abc import Callable

from memdeck.tui.widgets.columns import Column
from memdeck_core.clock import format_time

_DATE = len("2026-01-31")


def episode_columns(name_of: Callable[[str], str]) -> tuple[Column, ...]:
    return (
        Column("endAt", "When", _DATE, lambda row: _date(row["endAt"])),
        Column("title", "Episode"),
        Column("retrievability", "Recall", 7, lambda r: f"{r['retrievability']:.0%}", right=True),
        Column("waiting", "Asked", 6, lambda row: str(row["waiting"] or ""), right=True),
        *_shared(name_of),
    )


def fact_columns(name_of: Callable[[str], str]) -> tuple[Column, ...]:
    return (
        Column("validAt", "From", _DATE, lambda row: _date(row["validAt"])),
        Column("invalidAt", "Until", _DATE, lambda row: _date(row["invalidAt"])),
        Column("text", "Fact"),
        Column("category", "Category", 12, needs=100),
        *_shared(name_of),
    )


def _shared(name_of: Callable[[str], str]) -> tuple[Column, ...]:
    scope = Column("scope", "Scope", 18, lambda row: name_of(row["scope"]), needs=100)
    return Column("label", "Label", 10), scope


def _date(millis: int | None) -> str:
    return "" if millis is None else format_time(millis)[:_DATE]

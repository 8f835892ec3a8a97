"""The columns of the two lists."""

from memdeck.tui.context import Context
from memdeck.tui.widgets.columns import Column, Row
from memdeck_core.clock import format_time

_DATE = len("2026-01-31")


def episode_columns(context: Context) -> tuple[Column, ...]:
    return (
        Column("endAt", "When", _DATE, lambda row: _date(row["endAt"])),
        Column("title", "Episode"),
        Column("retrievability", "Recall", 7, lambda r: f"{r['retrievability']:.0%}", right=True),
        Column("waiting", "Asked", 6, lambda row: str(row["waiting"] or ""), right=True),
        *_shared(context),
    )


def fact_columns(context: Context) -> tuple[Column, ...]:
    return (
        Column("validAt", "From", _DATE, lambda row: _date(row["validAt"])),
        Column("invalidAt", "Until", _DATE, lambda row: _date(row["invalidAt"])),
        Column("text", "Fact"),
        Column("category", "Category", 12, needs=100),
        *_shared(context),
    )


def _shared(context: Context) -> tuple[Column, ...]:
    def scope(row: Row) -> str:
        return context.name_of(row["scope"])

    return Column("label", "Label", 10), Column("scope", "Scope", 18, scope, needs=100)


def _date(millis: int | None) -> str:
    return "" if millis is None else format_time(millis)[:_DATE]

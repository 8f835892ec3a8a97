"""What the command line and the dashboard say about the index, audits and the fleet.

The wording is decided here, once. Each front end only draws the blocks that it is given.
"""

from collections.abc import Iterator, Sequence

from memdeck_core.adapter.agent import Capability
from memdeck_core.adapter.checks import HealthLevel, Todo
from memdeck_core.audit.results import (
    RATE_HEADERS,
    AuditResult,
    describe_model_labels,
    describe_trend,
    rate_rows,
)
from memdeck_core.clock import DAY, format_time
from memdeck_core.deck import Deck
from memdeck_core.health.index import IndexHealth, damaged_tables
from memdeck_core.health.metrics import GAUGES, percent
from memdeck_core.reports.blocks import (
    BLANK_LINE,
    FieldList,
    Heading,
    Paragraph,
    RateTable,
    StatusLine,
    TableBlock,
    ViewBlock,
)
from memdeck_core.store.maintenance.layout import TableLayout, VersionHistory
from memdeck_core.text.display import counted, format_bytes, one_line
from memdeck_core.verdict.fleet import StoreStatus

_MAX_PATH_CHARS = 4096
_MAX_CAUSE_CHARS = 600


def todo_line(todo: Todo) -> StatusLine:
    """Return a problem with its remedy, as every list of problems shows it."""
    return StatusLine(todo.level, todo.cause, todo.remedy)


def index_view(
    deck: Deck, tables: Sequence[TableLayout], health: IndexHealth
) -> Iterator[ViewBlock]:
    """Yield the tables on disk, their indexes, the embedding models and the problems."""
    yield TableBlock(
        ("Table", "Rows", "Fragments", "Versions", "Disk", "Reclaimable", "History from"),
        [_table_row(table) for table in tables],
    )
    yield BLANK_LINE
    for table in tables:
        for index in table.indexes:
            yield Paragraph(f"Index of {table.name}: {index.describe(table.rows)}")
    yield embedding_facts(deck, health)
    for problem in (*damaged_tables(tables), *health.problems):
        yield BLANK_LINE
        yield todo_line(problem)


def embedding_facts(deck: Deck, health: IndexHealth) -> FieldList:
    """Return the models that made the stored vectors, and the one with which the agent searches."""
    unreachable = counted(health.unreachable, "memory") if health.unreachable else "nothing"
    if Capability.VECTORS not in deck.agent.capabilities:
        stored = deck.agent.not_available(Capability.VECTORS.value)
        return FieldList({"Stored": stored, "Agent": f"{unreachable} out of its reach"})
    model = health.agent_model
    width = f"{model.width} dimensions" if model.width else "width unknown"
    return FieldList(
        {
            "Stored": "\n".join(map(str, health.models)) or "No memory has been embedded yet.",
            "Agent": f"{one_line(model.name, 60)} ({width}); {unreachable} out of its reach",
        }
    )


def table_facts(table: TableLayout, now: int) -> FieldList:
    """Return how far back a table's versions go, and which indexes it has."""
    indexes = "\n".join(index.describe(table.rows) for index in table.indexes)
    return FieldList(
        {
            "History": _describe_history(table.history, now)
            if table.history
            else "Cannot be read.",
            "Indexes": indexes or "None. Search works without them.",
        }
    )


def audit_view(result: AuditResult) -> Iterator[ViewBlock]:
    """Yield an audit's rates, how they add up with earlier audits, and what to beware of."""
    yield audit_rate_table(result)
    yield BLANK_LINE
    for line in (*describe_trend(result), *describe_model_labels(result)):
        yield Paragraph(line)
    for caveat in result.caveats:
        yield StatusLine(HealthLevel.WATCH, caveat)


def audit_rate_table(result: AuditResult) -> RateTable:
    """Return an audit's rates, each with its interval and its sample."""
    return RateTable(
        RATE_HEADERS, rate_rows(result), [result.rates[name] for name in result.titles]
    )


def fleet_view(statuses: Sequence[StoreStatus]) -> Iterator[ViewBlock]:
    """Yield a row for each store, and then the problem of each one that is not healthy."""
    yield TableBlock(
        ("Verdict", "Memories", *(gauge.column for gauge in GAUGES), "Agent", "Store"),
        [_fleet_row(status) for status in statuses],
    )
    for status in statuses:
        if status.condition.level is not HealthLevel.HEALTHY:
            cause = one_line(status.problem.cause, _MAX_CAUSE_CHARS)
            problem = f"{cause}\n{status.problem.remedy}".rstrip()
            yield BLANK_LINE
            yield StatusLine(status.condition.level, _store_path(status.store), problem)


def store_view(store: str, status: StoreStatus | None) -> Iterator[ViewBlock]:
    """Yield all that is known about one store of the fleet. Its status is None until it answers."""
    yield Heading(_store_path(store))
    if status is None:
        yield Paragraph("It has not answered yet.")
        return
    yield Paragraph(f"{status.problem.cause.rstrip('.')}. {status.problem.remedy}")
    if status.last_event:  # An agent that logs no events has no metrics to show.
        yield Paragraph(f"Last event: {format_time(status.last_event)}")
        yield BLANK_LINE
        for metric in status.metrics:
            sample = f" ({metric.sample})" if metric.n else ""
            yield StatusLine(metric.level, f"{metric.title}: {percent(metric.value)}{sample}")
    for step in status.steps:
        yield StatusLine(step.level, step.title)


def _table_row(table: TableLayout) -> list[str]:
    return [
        table.name,
        f"{table.rows:,}",
        f"{table.fragments:,}",
        f"{table.versions:,}",
        format_bytes(table.size),
        format_bytes(table.reclaimable),
        format_time(table.history.oldest) if table.history else "-",
    ]


def _describe_history(history: VersionHistory, now: int) -> str:
    days = max(0, now - history.oldest) // DAY
    span = counted(days, "day") if days else "under a day"
    retention = _describe_retention(history.keep_days)
    text = f"Back to {format_time(history.oldest)} ({span}); versions are kept {retention}."
    if history.bytes_a_day:
        daily = format_bytes(history.bytes_a_day)
        text += f" It takes {format_bytes(history.size)}, about {daily} for each day."
    return text


def _describe_retention(days: float | None) -> str:
    if days is None:
        return "for ever"
    if days < 1:
        return f"for {counted(round(days * 24), 'hour')}"
    return f"for {counted(round(days), 'day')}"


def _fleet_row(status: StoreStatus) -> list[str]:
    rates = [
        f"{metric.level.symbol} {percent(metric.value) if metric.n else '-'}"
        for metric in status.metrics
    ]
    memories = "-" if status.memories is None else f"{status.memories:,}"
    rates = rates or ["-"] * len(GAUGES)
    return [status.condition.label, memories, *rates, status.agent or "-", status.store]


def _store_path(store: str) -> str:
    return one_line(store, _MAX_PATH_CHARS)

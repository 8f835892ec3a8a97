"""The audits so far, and what the highlighted one found."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.widget import Widget

from memdeck.tui.context import Context
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.audit import (
    RATE_HEADERS,
    STEP_NOUNS,
    Audit,
    AuditResult,
    Estimate,
    Label,
    describe_model_labels,
    describe_trend,
    is_short,
    rate_rows,
)
from memdeck_core.clock import format_time
from memdeck_core.store import Row
from memdeck_core.text import counted

_TEXT_WIDTH = 61
_COLUMNS = (
    Column("started", "Started (UTC)", 16, lambda row: format_time(row["started"])),
    Column("scope", "Scope"),
    Column("turns", "Turns", 5, right=True),
    Column("skips", "Skips", 5, right=True),
    Column("retrievals", "Retrievals", 10, right=True, min_table_width=115),
    Column("relevant", "Relevant", 14),
    Column("missed", "Missed", 14, min_table_width=100),
    Column("state", "State", 8),
)


class Results(Widget):
    BINDING_GROUP_TITLE = "Results"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open(True)", "resume", priority=True, id="audit.resume"),
        Binding("enter", "open(False)", "review", priority=True, id="audit.review"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._results: dict[str, AuditResult] = {}
        self._list = ArrowTable(_COLUMNS, id="audits", classes="box")
        self._findings = SafeText()
        self._box = VerticalScroll(self._findings, id="result", classes="box")

    @property
    def current(self) -> Audit | None:
        return self._results[row["id"]].audit if (row := self._list.current) else None

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._box

    def show(self, context: Context, results: list[AuditResult], highlight: str | None) -> None:
        self._results = {result.audit.id: result for result in results}
        self._list.border_title = counted(len(results), "audit")
        self._list.styles.height = min(len(results), max(2, self.screen.size.height // 8)) + 3
        self._list.set_rows([_as_row(context, result) for result in reversed(results)])
        if highlight:
            self._list.move_to(highlight)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        audit = self.current
        return audit is not None and parameters == (audit.finished is None,)

    def action_open(self, resuming: bool) -> None:
        if row := self._list.current:
            self.post_message(ArrowTable.Selected(self._list, row))

    def on_resize(self) -> None:
        self._describe()

    @on(ArrowTable.Highlighted)
    def _describe(self) -> None:
        if audit := self.current:
            result = self._results[audit.id]
            short = safe("  ▲ short sample" if is_short(audit) else "", "$warning")
            self._box.border_title = safe(f"Audit {audit.id}, seed {audit.seed}") + short
            self._findings.show(_describe(result, max(8, self.size.width - _TEXT_WIDTH - 5)))
        self.refresh_bindings()


def _as_row(context: Context, result: AuditResult) -> Row:
    audit = result.audit
    return {
        "id": audit.id,
        "started": audit.started,
        "scope": context.name_of(audit.scope),
        **{f"{noun}s": "{}/{}".format(*audit.progress(kind)) for kind, noun in STEP_NOUNS.items()},
        "relevant": str(result.rates[Label.RELEVANT]),
        "missed": str(result.rates[Label.MISSED]),
        "state": "open" if audit.finished is None else "finished",
    }


def _describe(result: AuditResult, bar_width: int) -> Content:
    def columns(*cells: str) -> str:
        return "{:<30}{:<20}{:<11}".format(*cells)

    bar_width = min(bar_width, 50)
    lines = [safe(columns(*RATE_HEADERS) + f"{'0':<{bar_width - 4}}100%", "$text-muted")]
    for name, cells in zip(result.titles, rate_rows(result), strict=True):
        lines.append(safe(columns(*cells)) + _interval(result.rates[name], bar_width))
    lines.append(Content())
    lines += map(safe, (*describe_trend(result), *describe_model_labels(result)))
    lines += [safe("▲ ", "$warning") + safe(caveat) for caveat in result.caveats]
    return Content("\n").join(lines)


def _interval(rate: Estimate, width: int) -> Content:
    if rate.value is None:
        return Content()
    low, value, high = (round(share * (width - 1)) for share in (rate.low, rate.value, rate.high))
    return Content.assemble(
        ("·" * low, "$border-blurred"),
        ("━" * (value - low) + "●" + "━" * (high - value), "$primary"),
        ("·" * (width - 1 - high), "$border-blurred"),
    )

"""The list of audits so far, and what the highlighted one found."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.widget import Widget

from memdeck.tui.context import Context
from memdeck.tui.widgets.blocks import draw_blocks
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.audit import STEP_NOUNS, Audit, AuditResult, Label, is_short
from memdeck_core.clock import format_time
from memdeck_core.reports import audit_view
from memdeck_core.store import Row
from memdeck_core.text import counted

_BOX_MARGINS = 5
"""The cells that the result's border, padding and scroll bar take."""
_BORDER_AND_HEADER_ROWS = 3
_COLUMNS = (
    Column("started", "Started", 16, lambda row: format_time(row["started"])),
    Column("scope", "Scope"),
    Column("turns", "Turns", 5, right=True),
    Column("skips", "Skips", 5, right=True),
    Column("retrievals", "Retrievals", 10, right=True, min_table_width=115),
    Column("relevant", "Relevant", 14),
    Column("missed", "Missed", 14, min_table_width=100),
    Column("state", "State", 8),
)


class AuditResults(Widget):
    """A table of audits above the rates of the highlighted one."""

    BINDING_GROUP_TITLE = "Results"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open(True)", "resume", priority=True, id="audit.resume"),
        Binding("enter", "open(False)", "review", priority=True, id="audit.review"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._results: dict[str, AuditResult] = {}
        self._table = ArrowTable(_COLUMNS, id="audits", classes="box")
        self._rates = SafeText()
        self._box = VerticalScroll(self._rates, id="result", classes="box")

    @property
    def current(self) -> Audit | None:
        """The highlighted audit, if there is one."""
        row = self._table.current
        return self._results[row["id"]].audit if row else None

    def compose(self) -> ComposeResult:
        yield self._table
        yield self._box

    def show(self, context: Context, results: list[AuditResult], highlight: str | None) -> None:
        """List the results newest first, and move to the audit whose id is `highlight`."""
        self._results = {result.audit.id: result for result in results}
        visible_rows = min(len(results), max(2, self.screen.size.height // 8))
        self._table.border_title = counted(len(results), "audit")
        self._table.styles.height = visible_rows + _BORDER_AND_HEADER_ROWS
        self._table.set_rows([_row_of(context, result) for result in reversed(results)])
        if highlight:
            self._table.move_to(highlight)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Label Enter "resume" on an open audit, and "review" on a finished one."""
        audit = self.current
        return audit is not None and parameters == (audit.finished is None,)

    def action_open(self, resuming: bool) -> None:
        """Ask the pane to open the highlighted audit."""
        row = self._table.current
        if row:
            self.post_message(ArrowTable.Selected(self._table, row))

    def on_resize(self) -> None:
        self._show_rates()

    @on(ArrowTable.Highlighted)
    def _show_rates(self) -> None:
        audit = self.current
        if audit:
            warning = safe("  ▲ short sample" if is_short(audit) else "", "$warning")
            self._box.border_title = safe(f"Audit {audit.id}, seed {audit.seed}") + warning
            view = audit_view(self._results[audit.id])
            self._rates.show(draw_blocks(view, self.size.width - _BOX_MARGINS))
        self.refresh_bindings()


def _row_of(context: Context, result: AuditResult) -> Row:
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

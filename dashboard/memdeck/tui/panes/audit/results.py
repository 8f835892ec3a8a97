"""The list of audits so far, and what the highlighted one found."""

from dataclasses import dataclass
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.context import Context
from memdeck.tui.keys import bound_keys
from memdeck.tui.widgets.blocks import draw_blocks
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.audit import (
    STEP_PLURALS,
    Audit,
    AuditResult,
    Conclusion,
    FollowUp,
    describe_helped,
    is_short,
)
from memdeck_core.clock import format_time
from memdeck_core.reports import audit_view
from memdeck_core.store import Row
from memdeck_core.text import counted

_BOX_MARGINS = 5
"""The cells that the result's border, padding and scroll bar take."""
_BORDER_AND_HEADER_ROWS = 3
_COLUMNS = (
    Column("started", "Started", 16, lambda row: format_time(row["started"])),
    Column("scope", "Project"),
    Column("turns", "Turns", 5, right=True),
    Column("searches", "Searches", 8, right=True, min_table_width=100),
    Column("skips", "Skips", 5, right=True),
    Column("retrievals", "Retrievals", 10, right=True, min_table_width=115),
    Column("helped", "Helped in", 10),
    Column("state", "State", 8),
)


class AuditResults(Widget):
    """The table of audits stands between the conclusion of the highlighted one and its rates."""

    BINDING_GROUP_TITLE = "Results"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "resume", "resume", priority=True, id="audit.resume"),
        Binding("enter", "follow_up", "next step", priority=True, id="audit.follow-up"),
        Binding("i", "review", "review", id="audit.review", tooltip="Go through the audit again"),
    ]

    @dataclass
    class FollowUpChosen(Message):
        """The user wants to take the next step that an audit's conclusion names."""

        conclusion: Conclusion

    def __init__(self) -> None:
        super().__init__()
        self._results: dict[str, AuditResult] = {}
        self._table = ArrowTable(_COLUMNS, id="audits", classes="box")
        self._conclusion = SafeText(id="conclusion")
        self._rates = SafeText()
        self._box = VerticalScroll(self._rates, id="result", classes="box")

    @property
    def current(self) -> Audit | None:
        """The highlighted audit, if there is one."""
        row = self._table.current
        return self._results[row["id"]].audit if row else None

    def compose(self) -> ComposeResult:
        yield self._conclusion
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
        """Have Enter resume an audit with labels to give, and take the next step of any other."""
        audit = self.current
        if audit is None:
            return False
        is_open = self._results[audit.id].conclusion.follow_up is FollowUp.LABEL
        return is_open if action == "resume" else not is_open

    def action_follow_up(self) -> None:
        """Ask the pane to take the highlighted audit's next step."""
        if self.current:
            self.post_message(self.FollowUpChosen(self._results[self.current.id].conclusion))

    def action_resume(self) -> None:
        """Go on labelling the highlighted audit."""
        self.action_review()

    def action_review(self) -> None:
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
            self._box.border_title = safe(f"Audit {audit.id}") + warning
            self._show_conclusion(self._results[audit.id].conclusion)
            view = audit_view(self._results[audit.id])
            self._rates.show(draw_blocks(view, self.size.width - _BOX_MARGINS))
        self.refresh_bindings()

    def _show_conclusion(self, conclusion: Conclusion) -> None:
        is_open = conclusion.follow_up is FollowUp.LABEL
        key = bound_keys(self.app, "audit.resume" if is_open else "audit.follow-up", "enter")[0]
        key = "Enter" if key == "enter" else key
        next_step = safe(key, "bold $accent") + safe(f": {conclusion.follow_up}.")
        self._conclusion.show(safe(f"{conclusion.sentence}\n", "bold") + next_step)


def _row_of(context: Context, result: AuditResult) -> Row:
    audit = result.audit
    return {
        "id": audit.id,
        "started": audit.started,
        "scope": context.name_of(audit.scope),
        **{name: "{}/{}".format(*audit.progress(kind)) for kind, name in STEP_PLURALS.items()},
        "helped": describe_helped(result.rates),
        "state": "open" if audit.finished is None else "finished",
    }

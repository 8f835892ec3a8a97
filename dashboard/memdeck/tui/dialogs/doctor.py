"""The doctor's dialog: the ranked problems with their remedies and, on request, every check."""

from __future__ import annotations

from functools import partial
from typing import Any, ClassVar

from textual import on
from textual.app import App
from textual.binding import Binding, BindingType
from textual.content import Content

from memdeck.tui.dialogs.dialog import CLOSE, SCROLL
from memdeck.tui.dialogs.tables import TableDialog
from memdeck.tui.flows import flow, run_change, run_read
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe, stylesheet
from memdeck_core import verdict
from memdeck_core.adapter import CheckReport, CheckResult, CheckStatus, Todo
from memdeck_core.deck import Deck
from memdeck_core.store import Row
from memdeck_core.text import counted

_STATUS_STYLES = {
    CheckStatus.PROBLEM: "$error",
    CheckStatus.ADVICE: "$warning",
    CheckStatus.OK: "$success",
}


async def open_doctor(app: App[Any], deck: Deck, todo_id: str | None = None) -> None:
    """Run the checks with progress, and show them, starting at one to-do. Await this in a flow."""
    examination = await _examine(app, deck)
    await app.push_screen_wait(DoctorDialog(deck, examination, todo_id))


class DoctorDialog(TableDialog[None]):
    """Lists the problems in the Overview's order, above the details of the highlighted one."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Doctor"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", "fix", id="doctor.fix", tooltip="Plan this problem's remedy"),
        Binding("h", "toggle_all", "all checks", id="doctor.all", tooltip="Show the other checks"),
        Binding("y", "copy", "copy", id="doctor.copy", tooltip="Copy the remedy"),
        Binding("r", "again", "again", id="doctor.again", tooltip="Run the checks again"),
        SCROLL,
        CLOSE,
    ]

    def __init__(
        self, deck: Deck, examination: verdict.Examination, todo_id: str | None = None
    ) -> None:
        columns = (Column("status", "Verdict", 11, _status_cell), Column("title", "Found"))
        super().__init__("Doctor", ArrowTable(columns, key="name", empty="Nothing is wrong."))
        self._deck = deck
        self._examination = examination
        self._first_id = todo_id
        self._shows_all = False
        self._listed: dict[str, CheckReport] = {}

    def on_mount(self) -> None:
        self._fill_table()
        if self._first_id in self._listed:
            self._table.move_to(self._first_id)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to fix or to copy only where the highlighted row has a fix or a remedy."""
        if action == "fix":
            return self._result.fix is not None and not self._deck.store.read_only
        if action == "copy":
            return bool(self._result.remedy)
        return True

    @flow
    async def action_fix(self) -> None:
        """Plan the highlighted problem's fix and, once it is applied, check again."""
        fix = self._result.fix
        if fix and await run_change(self.app, self._deck, partial(fix, self._deck)):
            await self._check_again()

    @flow
    async def action_again(self) -> None:
        """Run the checks again."""
        await self._check_again()

    def action_toggle_all(self) -> None:
        """Show or hide the checks that found no problem."""
        self._shows_all = not self._shows_all
        self._fill_table()

    def action_copy(self) -> None:
        """Copy the highlighted problem's remedy."""
        self.app.copy_to_clipboard(safe(self._result.remedy).plain)
        self.notify("Copied the remedy.")

    @property
    def _result(self) -> CheckResult:
        report = self._listed.get(self._table.current_key or "")
        return report.result if report else CheckResult()

    async def _check_again(self) -> None:
        self._examination = await _examine(self.app, self._deck)
        self._fill_table()

    def _fill_table(self) -> None:
        todos = [todo for todo in self._examination.todos if todo.level.needs_attention]
        self._listed = {todo.id: _as_report(todo) for todo in todos}
        failed = [report for report in self._listed.values() if not report.ok]
        if self._shows_all:
            for check in self._examination.checks:
                if check.result.status not in (CheckStatus.PROBLEM, CheckStatus.ADVICE):
                    self._listed[f"check {check.name}"] = check
        rows = [
            {"name": name, "status": report.result.status.value, "title": report.title}
            for name, report in self._listed.items()
        ]
        self._table.set_rows(rows)
        self.set_heading(f"Doctor: {counted(len(failed), 'problem')}")

    @on(ArrowTable.Highlighted)
    def _show_detail(self) -> None:
        result = self._result
        # The remedy comes straight after the first line, where a long detail cannot hide it.
        summary, *rest = result.detail.split("\n")
        text = safe(f"{summary}\n\n")
        if result.remedy:
            text += safe("What to do: ", "bold") + safe(f"{result.remedy}\n\n")
        for problem in result.problems:
            rest.extend(problem.evidence)
        self._text.show(text + safe("\n".join(rest)))
        self._detail.scroll_home(animate=False)
        self.refresh_bindings()

    @on(ArrowTable.Selected)
    def _focus_detail(self) -> None:
        self._detail.focus()


async def _examine(app: App[Any], deck: Deck) -> verdict.Examination:
    return await run_read(app, "Doctor", lambda progress: verdict.examine(deck, progress))


def _as_report(todo: Todo) -> CheckReport:
    return CheckReport(todo.id, todo.title, CheckResult.of(todo))


def _status_cell(row: Row) -> Content:
    status = CheckStatus(row["status"])
    return safe(status.label, _STATUS_STYLES.get(status, "$text-muted"))

"""The doctor's checks, each with its cause and remedy, and one key to apply the remedy."""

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
from memdeck_core import doctor
from memdeck_core.adapter import CheckReport, CheckStatus
from memdeck_core.deck import Deck
from memdeck_core.store import Row
from memdeck_core.text import counted

_STATUS_STYLES = {
    CheckStatus.PROBLEM: "$error",
    CheckStatus.ADVICE: "$warning",
    CheckStatus.OK: "$success",
}


async def open_doctor(app: App[Any], deck: Deck) -> None:
    """Run the checks with progress, and then show them. Await this in a flow."""
    checks = await _run_checks(app, deck)
    await app.push_screen_wait(DoctorDialog(deck, checks))


class DoctorDialog(TableDialog[None]):
    """Lists the checks worst first, above the details of the highlighted one."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Doctor"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", "fix", id="doctor.fix", tooltip="Plan this check's remedy"),
        Binding("y", "copy", "copy", id="doctor.copy", tooltip="Copy the remedy"),
        Binding("r", "again", "again", id="doctor.again", tooltip="Run the checks again"),
        SCROLL,
        CLOSE,
    ]

    def __init__(self, deck: Deck, checks: list[CheckReport]) -> None:
        columns = (
            Column("status", "Verdict", 11, _status_cell),
            Column("title", "Check", 35),
            Column("summary", "Found"),
        )
        super().__init__("Doctor", ArrowTable(columns, key="name"))
        self._deck = deck
        self._checks = checks

    def on_mount(self) -> None:
        self._show_checks()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to fix or to copy only where the highlighted check has a fix or a remedy."""
        result = self._current.result
        if action == "fix":
            return result.fix is not None and not self._deck.store.read_only
        if action == "copy":
            return bool(result.remedy)
        return True

    @flow
    async def action_fix(self) -> None:
        """Plan the highlighted check's fix and, once it is applied, check again."""
        deck = self._deck
        fix = self._current.result.fix
        if fix and await run_change(self.app, deck, lambda progress: fix(deck, progress)):
            await self._check_again()

    @flow
    async def action_again(self) -> None:
        """Run the checks again."""
        await self._check_again()

    def action_copy(self) -> None:
        """Copy the highlighted check's remedy."""
        self.app.copy_to_clipboard(safe(self._current.result.remedy).plain)
        self.notify("Copied the remedy.")

    @property
    def _current(self) -> CheckReport:
        row = self._table.current
        name = row["name"] if row else None
        return next((check for check in self._checks if check.name == name), self._checks[0])

    async def _check_again(self) -> None:
        self._checks = await _run_checks(self.app, self._deck)
        self._show_checks()

    def _show_checks(self) -> None:
        by_urgency = list(CheckStatus)
        checks = sorted(self._checks, key=lambda check: by_urgency.index(check.result.status))
        self._table.set_rows([_row_of(check) for check in checks])
        failed = [check for check in checks if not check.ok]
        self.set_heading(f"Doctor: {counted(len(failed), 'problem')}")

    @on(ArrowTable.Highlighted)
    def _show_detail(self) -> None:
        check = self._current
        # The remedy comes straight after the first line, where a long detail cannot hide it.
        summary, _, rest = check.result.detail.partition("\n")
        text = safe(f"{summary}\n\n")
        if check.result.remedy:
            text += safe("What to do: ", "bold") + safe(f"{check.result.remedy}\n\n")
        self._text.show(text + safe(rest))
        self._detail.border_title = safe(check.title)
        self._detail.scroll_home(animate=False)
        self.refresh_bindings()

    @on(ArrowTable.Selected)
    def _focus_detail(self) -> None:
        self._detail.focus()


async def _run_checks(app: App[Any], deck: Deck) -> list[CheckReport]:
    return await run_read(app, "Doctor", lambda progress: doctor.run_checks(deck, progress))


def _row_of(check: CheckReport) -> Row:
    return {
        "name": check.name,
        "status": check.result.status.value,
        "title": check.title,
        "summary": check.result.detail.partition("\n")[0],
    }


def _status_cell(row: Row) -> Content:
    status = CheckStatus(row["status"])
    return safe(status.label, _STATUS_STYLES.get(status, "$text-muted"))

"""The doctor's checks: each with its cause and remedy, and one key to apply the remedy."""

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
from memdeck_core.adapter import CheckReport, Status
from memdeck_core.deck import Deck
from memdeck_core.doctor import run_checks
from memdeck_core.store import Row
from memdeck_core.text import counted

_STYLES = {Status.PROBLEM: "$error", Status.ADVICE: "$warning", Status.OK: "$success"}


def _status(row: Row) -> Content:
    status = Status(row["status"])
    return safe(status.label, _STYLES.get(status, "$text-muted"))


_COLUMNS = (
    Column("status", "Verdict", 11, _status),
    Column("title", "Check", 35),
    Column("summary", "Found"),
)


async def open_doctor(app: App[Any], deck: Deck) -> None:
    """Run the checks with progress, then show them. Await it in a flow."""
    await app.push_screen_wait(DoctorDialog(deck, await _examine(app, deck)))


async def _examine(app: App[Any], deck: Deck) -> list[CheckReport]:
    return await run_read(app, "Doctor", lambda progress: run_checks(deck, progress))


class DoctorDialog(TableDialog[None]):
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
        super().__init__("Doctor", ArrowTable(_COLUMNS, key="name"))
        self._deck = deck
        self._checks = checks

    def on_mount(self) -> None:
        self._show()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        result = self._current.result
        if action == "fix":
            return result.fix is not None and not self._deck.store.read_only
        return action != "copy" or bool(result.remedy)

    @flow
    async def action_fix(self) -> None:
        deck, fix = self._deck, self._current.result.fix
        if fix and await run_change(self.app, deck, lambda progress: fix(deck, progress)):
            await self._run_again()

    @flow
    async def action_again(self) -> None:
        await self._run_again()

    def action_copy(self) -> None:
        self.app.copy_to_clipboard(safe(self._current.result.remedy).plain)
        self.notify("Copied the remedy.")

    async def _run_again(self) -> None:
        self._checks = await _examine(self.app, self._deck)
        self._show()

    @property
    def _current(self) -> CheckReport:
        name = row["name"] if (row := self._table.current) else None
        return next((check for check in self._checks if check.name == name), self._checks[0])

    def _show(self) -> None:
        worst_first = sorted(self._checks, key=lambda c: list(Status).index(c.result.status))
        self._table.set_rows([_as_row(check) for check in worst_first])
        problems = counted(sum(not check.ok for check in self._checks), "problem")
        self.query_one("#frame").border_title = f"Doctor: {problems}"

    @on(ArrowTable.Highlighted)
    def _show_detail(self) -> None:
        check = self._current
        self._detail.border_title = safe(check.title)
        remedy = [safe("What to do: ", "bold"), safe(f"{check.result.remedy}\n\n")]
        summary, _, rest = check.result.detail.partition("\n")
        parts = [safe(f"{summary}\n\n"), *(remedy if check.result.remedy else ()), safe(rest)]
        self._text.show(Content.assemble(*parts))
        self._detail.scroll_home(animate=False)
        self.refresh_bindings()

    @on(ArrowTable.Selected)
    def _enter_detail(self) -> None:
        self._detail.focus()


def _as_row(check: CheckReport) -> Row:
    return {
        "name": check.name,
        "status": check.result.status.value,
        "title": check.title,
        "summary": check.result.detail.partition("\n")[0],
    }

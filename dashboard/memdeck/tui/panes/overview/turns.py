"""The turns that a product metric counted."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import CLOSE, SCROLL, Dialog, NoticeDialog
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core.clock import format_time
from memdeck_core.health import CountedTurn, Proxy, percent
from memdeck_core.text import masked_start

_LONGEST_MESSAGE = 4000


def dialog_for(context: Context, proxy: Proxy) -> Dialog[None]:
    if proxy.turns:
        return TurnsDialog(context, proxy)
    return NoticeDialog(_heading(proxy), _basis(proxy) + "\n\nIt counted no turn.")


class TurnsDialog(Dialog[None]):
    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [SCROLL, CLOSE]

    def __init__(self, context: Context, proxy: Proxy) -> None:
        super().__init__(_heading(proxy))
        self._proxy = proxy
        columns = (
            Column("timestamp", "When (UTC)", 16, lambda row: format_time(row["timestamp"])),
            Column("scope", "Scope", 14, lambda row: context.name_of(row["scope"])),
            Column("why", "Why it counts"),
        )
        self._table = ArrowTable(columns, key="place", classes="box")
        self._turn = SafeText()

    def compose_body(self) -> ComposeResult:
        yield SafeText(_basis(self._proxy))
        yield self._table
        yield VerticalScroll(self._turn, classes="box")

    def on_mount(self) -> None:
        self._table.set_rows(
            [
                {"place": str(place), "timestamp": t.timestamp, "scope": t.scope, "why": t.why}
                for place, t in enumerate(self._proxy.turns)
            ]
        )

    @on(ArrowTable.Highlighted)
    def _show_turn(self) -> None:
        if row := self._table.current:
            self._turn.show(_spoken(self._proxy.turns[int(row["place"])]))
            self.query_one(VerticalScroll).scroll_home(animate=False)


def _heading(proxy: Proxy) -> str:
    value = f"{percent(proxy.value)}, " if proxy.n else ""
    return f"{proxy.title}: {value}{proxy.sample}"


def _basis(proxy: Proxy) -> Content:
    guess = " This is a heuristic: read the turns before acting on it." * proxy.heuristic
    return safe(proxy.question, "bold") + safe(f" {proxy.basis}{guess}")


def _spoken(turn: CountedTurn) -> Content:
    def said(who: str, text: str | None) -> Content:
        shown = "(unknown)" if text is None else masked_start(text, _LONGEST_MESSAGE)
        cut = "…" * (len(shown) > _LONGEST_MESSAGE)
        return safe(f"{who} ", "bold $primary") + safe(shown[:_LONGEST_MESSAGE] + cut)

    parts = (said("User ", turn.query), said("Agent", turn.reply), said("Why  ", turn.why))
    return Content("\n").join(parts)

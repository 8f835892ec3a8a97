"""The dialogs with the Overview's further figures, and the turns that one of them counted."""

from __future__ import annotations

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import CLOSE, SCROLL, Dialog, NoticeDialog
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core import health, verdict
from memdeck_core.clock import format_time
from memdeck_core.health import percent
from memdeck_core.text import masked_start

_TITLE_CELLS = 38
_MAX_MESSAGE_CHARS = 4000


class FiguresDialog(Dialog[None]):
    """Lists the figures that the four metrics hide. Enter opens the turns that one counted."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[list[BindingType]] = [CLOSE]

    def __init__(self, context: Context, assessment: verdict.Assessment) -> None:
        super().__init__("Further figures")
        self._view = context
        self._assessment = assessment
        self._proxies = {proxy.definition.name: proxy for proxy in assessment.proxies}
        self._list = ActionList()

    def compose_body(self) -> ComposeResult:
        yield self._list
        unavailable = self._assessment.metrics_unavailable
        yield SafeText(unavailable or f"Feedback: {self._assessment.system.feedback}.")

    def on_mount(self) -> None:
        entries = {}
        for name, proxy in self._proxies.items():
            entries[name] = _figure_line(proxy.definition.title, proxy.value, proxy.sample)
        for figure in self._assessment.figures:
            entries[figure.name] = _figure_line(figure.title, figure.value, figure.sample)
        self._list.set_entries(entries)

    @on(ActionList.OptionSelected)
    def _open_turns(self) -> None:
        proxy = self._proxies.get(self._list.current or "")
        if proxy and proxy.turns:
            self.app.push_screen(TurnsDialog(self._view, proxy))
        elif proxy:
            text = _basis(proxy) + "\n\nIt counted no turn."
            self.app.push_screen(NoticeDialog(_heading(proxy), text))


class TurnsDialog(Dialog[None]):
    """Lists the turns behind a product metric, above the text of the highlighted one."""

    DEFAULT_CSS = stylesheet(__file__)
    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [SCROLL, CLOSE]

    def __init__(self, context: Context, proxy: health.Proxy) -> None:
        super().__init__(_heading(proxy))
        columns = (
            Column("timestamp", "When", 16, lambda row: format_time(row["timestamp"])),
            Column("scope", "Project", 14, lambda row: context.name_of(row["scope"])),
            Column("reason", "Why it counts"),
        )
        self._proxy = proxy
        self._table = ArrowTable(columns, key="position", classes="box")
        self._conversation = SafeText()

    def compose_body(self) -> ComposeResult:
        yield SafeText(_basis(self._proxy))
        yield self._table
        yield VerticalScroll(self._conversation, classes="box")

    def on_mount(self) -> None:
        rows = [
            {
                "position": str(position),
                "timestamp": turn.call.timestamp,
                "scope": turn.call.scope,
                "reason": turn.reason,
            }
            for position, turn in enumerate(self._proxy.turns)
        ]
        self._table.set_rows(rows)

    @on(ArrowTable.Highlighted)
    def _show_turn(self) -> None:
        row = self._table.current
        if row is None:
            return
        turn = self._proxy.turns[int(row["position"])]
        lines = [
            _quote("User ", turn.call.query),
            _quote("Agent", turn.call.reply),
            _quote("Why  ", turn.reason),
        ]
        self._conversation.show(Content("\n").join(lines))
        self.query_one(VerticalScroll).scroll_home(animate=False)


def _figure_line(title: str, value: float | None, sample: str) -> Content:
    return safe(f"{title:<{_TITLE_CELLS}}{percent(value):>8}  ") + safe(sample, "italic")


def _heading(proxy: health.Proxy) -> str:
    value = f"{percent(proxy.value)}, " if proxy.n else ""
    return f"{proxy.definition.title}: {value}{proxy.sample}"


def _basis(proxy: health.Proxy) -> Content:
    """Return the question that a product metric asks, and how it was counted."""
    definition = proxy.definition
    basis = f" {definition.basis}"
    if definition.is_heuristic:
        basis += " This goes by wording alone, so read the turns before acting on it."
    return safe(definition.question, "bold") + safe(basis)


def _quote(speaker: str, text: str | None) -> Content:
    shown = "(unknown)" if text is None else masked_start(text, _MAX_MESSAGE_CHARS)
    if len(shown) > _MAX_MESSAGE_CHARS:
        shown = shown[:_MAX_MESSAGE_CHARS] + "…"
    return safe(f"{speaker} ", "bold $primary") + safe(shown)

"""Every skipped capture, likeliest lasting knowledge first."""

from dataclasses import dataclass
from typing import ClassVar

import pyarrow as pa
from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.message import Message
from textual.widget import Widget

from memdeck.tui.flows import flow
from memdeck.tui.panes.audit.cards import badge, memory_text
from memdeck.tui.panes.audit.keeping import keep_skip
from memdeck.tui.panes.audit.passages import PassageBox, whole_step
from memdeck.tui.widgets.columns import Column, Row
from memdeck.tui.widgets.table import ArrowTable
from memdeck.tui.widgets.text import safe
from memdeck_core.audit import Label, StepEvidence, skip_evidence, skips_by_id
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.text import counted, one_line


def _state(row: Row) -> str:
    return (
        "stored" if row["stored"] else badge(row["label"] and Label(row["label"])).plain.split()[-1]
    )


_COLUMNS = (
    Column("timestamp", "When (UTC)", 16, lambda row: format_time(row["timestamp"]), needs=110),
    Column("skipReason", "Reason", 18, needs=130),
    Column("label", "State", 7, _state),
    Column("text", "Reply"),
)


class SkipList(Widget):
    BINDING_GROUP_TITLE = "Skips"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("K", "keep", "store it", id="skips.keep", tooltip="Edit the reply, and store it"),
        Binding("enter", "read(False)", "read", priority=True, id="skips.read"),
        Binding("v", "read(True)", id="skips.reveal", tooltip="Read it with secrets revealed"),
    ]
    CHANGES = frozenset({"keep"})

    @dataclass
    class Described(Message, bubble=False):
        event_id: str
        exhibit: StepEvidence
        masked: StepEvidence

    def __init__(self, deck: Deck) -> None:
        super().__init__()
        self._deck = deck
        self._list = ArrowTable(_COLUMNS, empty="No reply was skipped here.", classes="box")
        self._detail = PassageBox(id="skip-detail")
        self._described: SkipList.Described | None = None

    def compose(self) -> ComposeResult:
        yield self._list
        yield self._detail

    def show(self, deck: Deck, rows: pa.Table) -> None:
        self._deck = deck
        count = counted(rows.num_rows, "skip")
        self._list.border_title = f"{count}, likeliest lasting knowledge first (a heuristic)"
        self._detail.display = bool(rows.num_rows)
        self._list.set_rows(rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        is_refused = action in self.CHANGES and self._deck.settings.read_only
        return self._current is not None and not is_refused

    @flow
    async def action_keep(self) -> None:
        if (current := self._current) and current.exhibit.skip:
            await keep_skip(self.app, self._deck, current.exhibit.skip, current.masked.reply.text)

    def action_read(self, reveal: bool) -> None:
        if current := self._current:
            self.app.push_screen(whole_step("Skip", current.exhibit if reveal else current.masked))

    @property
    def _current(self) -> "SkipList.Described | None":
        row, described = self._list.current, self._described
        return described if row and described and described.event_id == row["id"] else None

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        if row := self._list.current:
            self._describe(row["id"])

    @on(ArrowTable.Selected)
    def _read(self) -> None:
        self.action_read(False)

    @work(thread=True, exclusive=True, group="skip")
    def _describe(self, event_id: str) -> None:
        try:
            found = skip_evidence(self._deck, skips_by_id(self._deck, [event_id]).values())
        except MemdeckError as error:
            self.app.notify(str(error), severity="error")
        else:
            exhibit = found.get(event_id, StepEvidence())
            self.post_message(self.Described(event_id, exhibit, exhibit.masked()))

    @on(Described)
    def _show_detail(self, described: Described) -> None:
        if (row := self._list.current) is None or row["id"] != described.event_id:
            return
        self._described, exhibit = described, described.masked
        parts = {
            "User     ": safe(one_line(exhibit.message.text or "Unknown.", 300)),
            "Reply    ": safe(one_line(exhibit.reply.text or "Unknown.", 1500)),
            "Nearest  ": memory_text(exhibit.nearest) if exhibit.nearest else safe("None."),
        }
        text = safe("\n").join(safe(name, "bold $primary") + part for name, part in parts.items())
        title = f"{format_time(row['timestamp'])}, {one_line(row['skipReason'], 40)}"
        self._detail.show(title, text, row["cues"] and f"has {row['cues']}")
        self.refresh_bindings()

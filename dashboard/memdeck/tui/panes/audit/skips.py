"""The list of all skipped captures, and storing a skipped reply as a memory."""

from dataclasses import dataclass
from typing import Any, ClassVar

import pyarrow as pa
from textual import on, work
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widget import Widget

from memdeck.tui.dialogs.questions import EditorDialog
from memdeck.tui.flows import flow, run_change
from memdeck.tui.pane import DetailReader
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import safe
from memdeck.tui.widgets.turn import BADGES, PassageBox, memory_text, whole_turn_dialog
from memdeck_core.audit import Label, Skip, StepEvidence, plan_keep, skip_evidence, skips_by_id
from memdeck_core.clock import format_time
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.store import Row
from memdeck_core.text import counted, one_line


async def store_skipped_reply(app: App[Any], deck: Deck, skip: Skip, masked: str | None) -> bool:
    """Let the user edit a skipped reply and store it, and return whether it was stored.

    The editor starts from the `masked` reply, so that a secret stays masked. Await this in a flow.
    """
    if skip.stored_as:
        app.notify("That reply is already stored.")
        return False
    advice = "Keep the lasting fact, in words that make sense without the conversation."
    editor = EditorDialog("Store as a memory", masked or "", advice, must_change=False)
    text = await app.push_screen_wait(editor)
    if text is None:
        return False
    outcome = await run_change(app, deck, lambda _: plan_keep(deck, skip, text))
    return outcome is not None and outcome.applied


@dataclass(frozen=True)
class _SkipDetails:
    """The details of a skip are its texts, both as stored and with secrets masked."""

    event_id: str
    evidence: StepEvidence
    masked: StepEvidence


class SkipList(Widget):
    """The widget lists the skips, likeliest lasting knowledge first, above the highlighted one."""

    BINDING_GROUP_TITLE = "Skips"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "keep", "store it", id="skips.keep", tooltip="Edit the reply, and store it"),
        Binding("enter", "read(False)", "read", priority=True, id="skips.read"),
        Binding("v", "read(True)", id="skips.reveal", tooltip="Read it with secrets revealed"),
    ]
    WRITING_ACTIONS = frozenset({"keep"})

    def __init__(self, deck: Deck) -> None:
        super().__init__()
        self._deck = deck
        columns = (
            Column("timestamp", "When", 16, _time_cell, min_table_width=110),
            Column("skipReason", "Reason", 18, min_table_width=130),
            Column("label", "State", 7, _state_cell),
            Column("text", "Reply"),
        )
        self._table = ArrowTable(columns, empty="No reply was skipped here.", classes="box")
        self._detail_box = PassageBox(id="skip-detail", classes="box")
        self._reader = DetailReader()
        self._details: _SkipDetails | None = None

    def compose(self) -> ComposeResult:
        """Show the list above the details."""
        yield self._table
        yield self._detail_box

    def show(self, deck: Deck, rows: pa.Table) -> None:
        """List these skips."""
        self._deck = deck
        count = counted(rows.num_rows, "skip")
        self._table.border_title = f"{count}, likeliest lasting knowledge first (a heuristic)"
        self._detail_box.display = bool(rows.num_rows)
        self._table.set_rows(rows)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer the actions once the highlighted skip has been read."""
        is_refused = action in self.WRITING_ACTIONS and self._deck.settings.read_only
        return self._current is not None and not is_refused

    @flow
    async def action_keep(self) -> None:
        """Store the highlighted reply as a memory."""
        details = self._current
        if details and details.evidence.skip:
            reply = details.masked.reply.text
            await store_skipped_reply(self.app, self._deck, details.evidence.skip, reply)

    def action_read(self, reveal: bool) -> None:
        """Show the highlighted skip in full."""
        details = self._current
        if details:
            evidence = details.evidence if reveal else details.masked
            self.app.push_screen(whole_turn_dialog("Skip", evidence))

    @property
    def _current(self) -> _SkipDetails | None:
        """Return the details of the highlighted skip, or None while they are being read."""
        if self._details and self._details.event_id == self._table.current_key:
            return self._details
        return None

    @on(ArrowTable.Selected)
    def _read_clicked(self) -> None:
        self.action_read(reveal=False)

    @on(ArrowTable.Highlighted)
    def _follow_cursor(self) -> None:
        if self._table.current:
            self._show_details(self._table.current)

    @work(exclusive=True)
    async def _show_details(self, row: Row) -> None:
        try:
            self._details = await self._reader.read(_read_details, self._deck, row["id"])
        except MemdeckError as error:
            self.app.notify(str(error), severity="error")
            return
        title = f"{format_time(row['timestamp'])}, {one_line(row['skipReason'], 40)}"
        subtitle = f"has {row['cues']}" if row["cues"] else ""
        self._detail_box.show(title, _draw_details(self._details.masked), subtitle)
        self.refresh_bindings()


def _read_details(deck: Deck, event_id: str) -> _SkipDetails:
    skips = skips_by_id(deck, [event_id])
    evidence = skip_evidence(deck, skips.values()).get(event_id, StepEvidence())
    return _SkipDetails(event_id, evidence, evidence.masked())


def _draw_details(evidence: StepEvidence) -> Content:
    texts = {
        "User": safe(one_line(evidence.message.text or "Unknown.", 300)),
        "Reply": safe(one_line(evidence.reply.text or "Unknown.", 1500)),
        "Nearest": memory_text(evidence.nearest) if evidence.nearest else safe("None."),
    }
    lines = [safe(f"{name:<9}", "bold $primary") + text for name, text in texts.items()]
    return Content("\n").join(lines)


def _time_cell(row: Row) -> str:
    return format_time(row["timestamp"])


def _state_cell(row: Row) -> str:
    if row["stored"]:
        return "stored"
    label = Label(row["label"]) if row["label"] else None
    return BADGES[label].plain.removeprefix("rightly ")

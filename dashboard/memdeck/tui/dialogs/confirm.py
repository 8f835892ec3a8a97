"""Showing a plan, and asking whether to carry it out."""

from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalGroup, VerticalScroll
from textual.message import Message
from textual.widgets import Button, Checkbox, Input

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.keys import key_for
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.change_list import ChangeList
from memdeck.tui.widgets.text import SafeText
from memdeck.tui.widgets.tick_box import TickBox
from memdeck_core.journal import Plan, Reversal
from memdeck_core.text import counted, mask, printable

_LONGEST_COMMAND = 600
_FRAME_LINES = 5
_REVERSALS = {
    Reversal.UNDOABLE: ("This can be undone from History.", "muted"),
    Reversal.FINAL: ("✖ This cannot be undone.", "error"),
}


class _Name(Input):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "confirm", id="confirm.typed"),
    ]

    class Spaced(Message):
        """Space was pressed before or after the name, where it cannot be part of it."""

    def __init__(self, expected: str) -> None:
        super().__init__(id="name", placeholder="type it here", compact=True, select_on_focus=False)
        self._expected = expected

    def on_key(self, event: events.Key) -> None:
        if event.key == "space" and self.value in ("", self._expected):
            event.prevent_default()
            event.stop()
            self.post_message(self.Spaced())


class ConfirmDialog(Dialog[bool]):
    """Enter alone never confirms: the focus starts on Cancel, or on what must be filled in."""

    DEFAULT_CSS = stylesheet(__file__)
    AUTO_FOCUS = "#closed, #cancel"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "confirm", "confirm", id="confirm.yes"),
        Binding("escape,n", "cancel", "cancel", id="confirm.no"),
        Binding("tab", "app.focus_next", "next field", id="confirm.next"),
        Binding(
            "ctrl+y",
            "copy_command",
            "copy command",
            id="confirm.copy",
            tooltip="Copy the shell command that does the same",
        ),
        Binding("pagedown", "notes(1)", "read on", False, priority=True, id="confirm.more"),
        Binding("pageup", "notes(-1)", "read back", False, priority=True, id="confirm.less"),
        Binding(
            "left,right", "other_button", "go to the other button", False, id="confirm.other-button"
        ),
    ]

    def __init__(self, plan: Plan, warning: str | None, command: str) -> None:
        """`command` is the one to copy, if there is one."""
        super().__init__(plan.title)
        self._command = command
        self._plan = plan
        self._warning = warning
        self._room_for_notes = 0
        self._name_to_type = printable(plan.typed_name or "").strip()
        if plan.typed_name is not None:
            self.AUTO_FOCUS = "#name"  # type: ignore[misc]

    def compose_body(self) -> ComposeResult:
        plan = self._plan
        if plan.changes:
            yield ChangeList(plan.changes)
        with VerticalScroll(id="notes"):
            if self._warning:
                yield SafeText(f"▲ {self._warning}", classes="warning")
            for note in plan.notes:
                yield SafeText(mask(note))
            if self._command and len(plan.command) <= _LONGEST_COMMAND:
                yield SafeText(f"$ {plan.command}", classes="muted")
        with VerticalGroup(id="answer"):
            yield SafeText(id="more")
            if plan.reversal in _REVERSALS:
                text, classes = _REVERSALS[plan.reversal]
                yield SafeText(text, classes=classes)
            if plan.needs_closed:
                yield TickBox("OpenCode is closed everywhere (space ticks it)", id="closed")
            if plan.typed_name is not None:
                yield SafeText(f"Type {self._name_to_type} and press Enter to go ahead:")
                yield _Name(self._name_to_type)
            with Horizontal(classes="buttons"):
                yield Button("Cancel", id="cancel", compact=True)
                yield Button("Confirm", id="confirm", compact=True, disabled=True)

    def on_mount(self) -> None:
        self._update_button()
        self.watch(self.query_one("#notes"), "scroll_y", self._point_to_the_rest, init=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "notes":
            return self.query_one("#notes").can_focus and not isinstance(self.focused, ChangeList)
        return action != "copy_command" or bool(self._command)

    def action_notes(self, pages: int) -> None:
        notes = self.query_one("#notes")
        notes.scroll_relative(y=pages * notes.size.height, animate=False)

    def action_copy_command(self) -> None:
        self.app.copy_to_clipboard(self._command)
        self.notify("Copied the command.")

    @on(events.Resize)
    def _share_height(self) -> None:
        """The answer always shows; the list gives way to the notes, down to a few rows."""
        self.call_after_refresh(self._fit)

    @on(Button.Pressed, "#confirm")
    @on(Input.Submitted)
    def action_confirm(self) -> None:
        if self._ready:
            self.answer(True)
        elif self._name_is_typed:
            self.notify("First close OpenCode, and tick the box with space.", severity="warning")
            self.query_one(Checkbox).focus()
        else:
            self.notify("First type the name exactly as it is shown.", severity="warning")
            self.query_one(Input).focus()

    @on(Button.Pressed, "#cancel")
    def _cancel(self) -> None:
        """Enter lands here at first, and whoever pressed it may think that they confirmed."""
        self.notify("Cancelled: nothing was changed.")
        self.answer(None)

    def action_other_button(self) -> None:
        self.query_one("#confirm" if self.query_one("#cancel").has_focus else "#cancel").focus()

    def on_key(self, event: events.Key) -> None:
        """Send typing to the name's field, so that an `n` in the name never cancels."""
        typed = event.character if event.is_printable and event.key != "space" else None
        if not typed or not isinstance(self.focused, Checkbox | Button):
            return
        if not self._name_is_typed:
            event.prevent_default()
            event.stop()
            field = self.query_one(_Name)
            self.set_focus(field)
            field.insert_text_at_cursor(typed)

    @on(_Name.Spaced)
    def _tick(self) -> None:
        for box in self.query(Checkbox):
            box.toggle()

    @on(Checkbox.Changed)
    def _closed_changed(self, changed: Checkbox.Changed) -> None:
        self._update_button()
        if changed.value:
            self.set_focus(self.query("#name, #cancel").first())

    @on(Input.Changed)
    def _update_button(self) -> None:
        self.query_one("#confirm").disabled = not self._ready

    @property
    def _ready(self) -> bool:
        closed = all(box.value for box in self.query(Checkbox))
        return closed and self._name_is_typed

    @property
    def _name_is_typed(self) -> bool:
        return all(field.value.strip() == self._name_to_type for field in self.query(Input))

    def _fit(self) -> None:
        notes = self.query_one("#notes")
        room = self.size.height - _FRAME_LINES - self.query_one("#answer").size.height
        for table in self.query(ChangeList):
            height = min(table.row_count + 3, max(6, room - notes.virtual_size.height), 20)
            table.styles.height = height
            room -= height
        notes.styles.max_height = self._room_for_notes = max(1, room)
        notes.can_focus = notes.virtual_size.height > room
        self._point_to_the_rest()

    def _point_to_the_rest(self) -> None:
        notes, key = self.query_one("#notes"), key_for(self.app, "confirm.more", "pagedown")
        below = notes.virtual_size.height - self._room_for_notes - round(notes.scroll_y)
        text = f"▼ {counted(below, 'more line')} ({key})" if below > 0 else ""
        self.query_one("#more", SafeText).show(text)

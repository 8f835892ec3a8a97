"""Showing a plan, and asking whether to carry it out."""

from collections.abc import Sequence
from typing import ClassVar

import pyarrow as pa
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, VerticalGroup, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Button, Checkbox, Input

from memdeck.tui.dialogs.dialog import Dialog, NoticeDialog
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.table import ArrowTable, Column
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.journal import Change, Plan, Reversal
from memdeck_core.text import counted, mask, printable, short_ids

_MAX_COMMAND_LENGTH = 600
_MAX_COLUMN_WIDTH = 24
_FRAME_HEIGHT = 5
"""The lines that the dialog's border, its margins and the key bar take."""
_LIST_FRAME_HEIGHT = 3
"""The lines that the border and the header of the list of changes take."""
_MIN_LIST_HEIGHT = 6
_MAX_LIST_HEIGHT = 20
_DIFF_STYLES = {"+": "$text-success", "-": "$text-error", " ": "$text-muted"}


class ChangeList(ArrowTable):
    """The list shows the changes of a plan, however many there are. Enter shows one in full."""

    def __init__(self, changes: Sequence[Change]) -> None:
        changes = list(changes)  # A plan makes its changes anew each time they are read.
        verbs = [short_ids(_verb_with_details(change)) for change in changes]
        ids = [short_ids(change.id) for change in changes]
        texts = [change.text for change in changes]
        indices = [str(index) for index in range(len(changes))]
        columns = [
            _fitted_column("change", "Change", verbs),
            _fitted_column("id", "Id", ids),
            Column("text", "What"),
        ]
        super().__init__(columns, key="index", classes="box")
        self._changes = changes
        self.border_subtitle = counted(len(changes), "change")
        self.set_rows(pa.table({"index": indices, "change": verbs, "id": ids, "text": texts}))

    @on(ArrowTable.Selected)
    def _show_change(self, selected: ArrowTable.Selected) -> None:
        change = self._changes[int(selected.row["index"])]
        details = [f"{key}: {value}" for key, value in change.detail.items()]
        text = "\n".join([change.text, "", f"id: {change.id}", *details])
        self.app.push_screen(NoticeDialog(change.change.capitalize(), mask(text.strip())))


class TickBox(Checkbox):
    """This checkbox shows its state without relying on colour."""

    def render(self) -> Content:
        """Draw the box in plain characters, before its label."""
        label = self.label.stylize(self.get_visual_style("toggle--label"))
        return Content.assemble("[x] " if self.value else "[ ] ", label)


class NameInput(Input):
    """The user types a name into this field to confirm a plan."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", "confirm", id="confirm.typed"),
    ]

    class SpacePressed(Message):
        """Space was pressed before or after the name, where it cannot be part of it."""

    def __init__(self, expected: str) -> None:
        super().__init__(id="name", placeholder="type it here", compact=True, select_on_focus=False)
        self._expected = expected

    def on_key(self, event: events.Key) -> None:
        """Pass on a space outside the name, which is meant for the tick box."""
        if event.key == "space" and self.value in ("", self._expected):
            event.prevent_default()
            event.stop()
            self.post_message(self.SpacePressed())


class ConfirmDialog(Dialog[bool]):
    """The dialog answers True if the user confirms the plan.

    Enter alone never confirms: the focus starts on Cancel, or on what must be filled in.
    """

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
        Binding("pagedown", "page(1)", "read on", show=False, priority=True, id="confirm.more"),
        Binding("pageup", "page(-1)", "read back", show=False, priority=True, id="confirm.less"),
        Binding(
            "left,right",
            "other_button",
            "go to the other button",
            show=False,
            id="confirm.other-button",
        ),
    ]

    def __init__(self, plan: Plan, *, warning: str | None, command: str, agent_title: str) -> None:
        """Make the dialog for a plan. `command` is the shell command to copy, or "" for none."""
        super().__init__(plan.title)
        self._plan = plan
        self._warning = warning
        self._command = command
        self._agent_title = agent_title
        self._name_to_type = printable(plan.typed_name or "").strip()
        self._notes = VerticalScroll(id="notes")
        self._notes_height = 0
        if plan.typed_name is not None:
            self.AUTO_FOCUS = "#name"  # type: ignore[misc]

    def compose_body(self) -> ComposeResult:
        """Show the changes, the notes, and what the user must do to go ahead."""
        plan = self._plan
        if plan.changes and not plan.diff:
            yield ChangeList(plan.changes)
        with self._notes:
            if plan.diff:
                yield SafeText(_coloured(plan.diff))
            if self._warning:
                yield SafeText(f"▲ {self._warning}", classes="warning")
            for note in plan.notes:
                yield SafeText(mask(note))
            if self._command and len(plan.command) <= _MAX_COMMAND_LENGTH:
                yield SafeText(f"$ {plan.command}", classes="muted")
        with VerticalGroup(id="answer"):
            yield SafeText(id="more")
            if plan.reversal is Reversal.UNDOABLE:
                yield SafeText("This can be undone from History.", classes="muted")
            elif plan.reversal is Reversal.FINAL:
                yield SafeText("✖ This cannot be undone.", classes="error")
            if plan.needs_closed:
                label = Content(f"{self._agent_title} is closed everywhere (space ticks it)")
                yield TickBox(label, id="closed", compact=True)
            if plan.typed_name is not None:
                yield SafeText(f"Type {self._name_to_type} and press Enter to go ahead:")
                yield NameInput(self._name_to_type)
            with Horizontal(classes="buttons"):
                yield Button("Cancel", id="cancel", compact=True)
                yield Button("Confirm", id="confirm", compact=True, disabled=True)

    def on_mount(self) -> None:
        """Enable Confirm if nothing must be filled in, and follow the scrolling of the notes."""
        self._update_confirm_button()
        self.watch(self._notes, "scroll_y", self._count_hidden_lines, init=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer paging if the notes are too long to show, and copying if there is a command."""
        if action == "page":
            return self._notes.can_focus and not isinstance(self.focused, ChangeList)
        return action != "copy_command" or bool(self._command)

    # Answering

    @on(Button.Pressed, "#confirm")
    @on(Input.Submitted)
    def action_confirm(self) -> None:
        """Confirm the plan, or say what must be filled in first."""
        if not self._name_is_typed:
            self.notify("First type the name exactly as it is shown.", severity="warning")
            self.query_one(NameInput).focus()
        elif not self._box_is_ticked:
            advice = f"First close {self._agent_title}, and tick the box with space."
            self.notify(advice, severity="warning")
            self.query_one(TickBox).focus()
        else:
            self.answer(True)

    def action_other_button(self) -> None:
        """Move the focus between Cancel and Confirm."""
        cancel = self.query_one("#cancel")
        other = self.query_one("#confirm") if cancel.has_focus else cancel
        other.focus()

    def action_copy_command(self) -> None:
        """Copy the shell command that does the same."""
        self.app.copy_to_clipboard(self._command)
        self.notify("Copied the command.")

    def on_key(self, event: events.Key) -> None:
        """Send typing to the name's field, so that an `n` in the name never cancels."""
        if not event.character or not event.is_printable or event.key == "space":
            return
        if isinstance(self.focused, TickBox | Button) and not self._name_is_typed:
            event.prevent_default()
            event.stop()
            field = self.query_one(NameInput)
            self.set_focus(field)
            field.insert_text_at_cursor(event.character)

    @property
    def _name_is_typed(self) -> bool:
        """Return whether the name is typed, which holds too if the plan asks for none."""
        return all(field.value.strip() == self._name_to_type for field in self.query(NameInput))

    @property
    def _box_is_ticked(self) -> bool:
        """Return whether the box is ticked, which holds too if the plan asks for none."""
        return all(box.value for box in self.query(TickBox))

    @on(Button.Pressed, "#cancel")
    def _cancel_with_toast(self) -> None:
        # Enter lands here at first, and whoever pressed it may think that they confirmed.
        self.notify("Cancelled: nothing was changed.")
        self.answer(None)

    @on(NameInput.SpacePressed)
    def _toggle_box(self) -> None:
        for box in self.query(TickBox):
            box.toggle()

    @on(Checkbox.Changed)
    def _move_on_from_box(self, changed: Checkbox.Changed) -> None:
        self._update_confirm_button()
        if changed.value:
            self.set_focus(self.query("#name, #cancel").first())

    @on(Input.Changed)
    def _update_confirm_button(self) -> None:
        self.query_one("#confirm").disabled = not (self._name_is_typed and self._box_is_ticked)

    # Sharing the height

    def action_page(self, pages: int) -> None:
        """Scroll the notes by whole pages."""
        self._notes.scroll_relative(y=pages * self._notes.size.height, animate=False)

    def on_resize(self) -> None:
        """Share the height again, once the notes have been wrapped to the new width."""
        self.call_after_refresh(self._share_height)

    def _share_height(self) -> None:
        """Always show the buttons. The list gives way to the notes, down to a few rows."""
        notes_need = self._notes.virtual_size.height
        room = self.size.height - _FRAME_HEIGHT - self.query_one("#answer").size.height
        for table in self.query(ChangeList):
            allowed = max(_MIN_LIST_HEIGHT, room - notes_need)
            height = min(table.row_count + _LIST_FRAME_HEIGHT, allowed, _MAX_LIST_HEIGHT)
            table.styles.height = height
            room -= height
        self._notes_height = max(1, room)
        self._notes.styles.max_height = self._notes_height
        self._notes.can_focus = notes_need > room
        self._count_hidden_lines()

    def _count_hidden_lines(self) -> None:
        """Say how many lines of the notes are still below, so that none is confirmed unread."""
        below = self._notes.virtual_size.height - self._notes_height - round(self._notes.scroll_y)
        key = key_for(self.app, "confirm.more", "pagedown")
        hint = f"▼ {counted(below, 'more line')} ({key})" if below > 0 else ""
        self.query_one("#more", SafeText).show(hint)


def _coloured(diff: Sequence[str]) -> Content:
    """Return a diff in colour, with a blank line after it. A line with no sign names a file."""
    lines = [safe(line, _DIFF_STYLES.get(line[0], "bold")) for line in diff]
    return Content("\n").join([*lines, Content()])


def _verb_with_details(change: Change) -> str:
    """Return the change's verb and its details. The scope is left out, as the title names it."""
    parts = [change.change]
    for key, value in change.detail.items():
        if key == "why":
            parts.append(f"({value})")
        elif key != "scope":
            parts.append(f"{key} {value}")
    return " ".join(parts)


def _fitted_column(key: str, title: str, values: list[str]) -> Column:
    longest = max(len(text) for text in [title, *values])
    return Column(key, title, min(_MAX_COLUMN_WIDTH, longest))

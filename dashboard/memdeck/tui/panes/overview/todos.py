"""The Overview's ranked list, and the dialog with the evidence for one of its items."""

from __future__ import annotations

from enum import Enum, auto
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content

from memdeck.tui.context import Context
from memdeck.tui.dialogs.dialog import CLOSE, Dialog, indented_blocks
from memdeck.tui.keys import key_for
from memdeck.tui.widgets.action_list import ActionList
from memdeck.tui.widgets.blocks import LEVEL_STYLES
from memdeck.tui.widgets.text import SafeText, safe, stylesheet
from memdeck_core import verdict
from memdeck_core.adapter import Area, Todo

_PENDING_ENTRY = " pending"
"""No to-do's id begins with a space."""


class TodoList(ActionList):
    """Lists the to-dos on a line each. The highlighted one has a second line, with its fix."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "select", "evidence", id="todos.evidence", tooltip="Show the evidence"),
    ]

    def __init__(self, *, id: str, classes: str) -> None:
        super().__init__(id=id, classes=classes)
        self._todos: dict[str, Todo] = {}
        self._pending_line = ""

    @property
    def todo(self) -> Todo | None:
        """The highlighted to-do."""
        return self._todos.get(self.current or "")

    def show(self, assessment: verdict.Assessment | None) -> None:
        """List an assessment's to-dos, and then what it has yet to check."""
        self._todos = {todo.id: todo for todo in assessment.todos} if assessment else {}
        entries = {id_: _title_line(todo) for id_, todo in self._todos.items()}
        self._pending_line = "" if assessment else "Reading…"
        if assessment and assessment.pending:
            self._pending_line = f"… still checking {assessment.pending[0].subject}"
            entries[_PENDING_ENTRY] = safe(self._pending_line, "$text-muted")
        self.border_title = f"Do next ({len(self._todos)})" if self._todos else "Do next"
        self.set_entries(entries, self._pending_line or "✔ Nothing needs attention.")
        self._expand_highlighted()

    def show_progress(self, text: str) -> None:
        """Put a line of progress under what is still being checked, if anything is."""
        if self._pending_line:
            lines = f"{self._pending_line}\n  {text}" if text else self._pending_line
            self._set_prompt(self.option_count - 1, safe(lines, "$text-muted"))

    def highlight_first(self) -> None:
        """Put the cursor on the most harmful problem."""
        self.action_first()

    def highlight_topic(self, topic: str) -> bool:
        """Put the cursor on the to-do with this topic, and return whether there is one."""
        for position, todo in enumerate(self._todos.values()):
            if todo.link.topic == topic:
                self.highlighted = position
                return True
        return False

    @on(ActionList.OptionHighlighted)
    def _expand_highlighted(self) -> None:
        for position, (id_, todo) in enumerate(self._todos.items()):
            prompt = _title_line(todo)
            if id_ == self.current:
                key = key_for(self.app, "overview.fix", "f")
                prompt += safe(f"\n  {key} ", "bold") + safe(_action(todo), "italic")
            self._set_prompt(position, prompt)
        self.scroll_to_highlight()

    def _set_prompt(self, position: int, prompt: Content) -> None:
        """Replace an entry's text if it differs, since that lays the whole list out again."""
        if self.get_option_at_index(position).prompt != prompt:
            self.replace_option_prompt_at_index(position, prompt)


class EvidenceChoice(Enum):
    """What the operator wants to do after reading the evidence."""

    FIX = auto()
    OPEN = auto()


class EvidenceDialog(Dialog[EvidenceChoice]):
    """Shows why a problem is listed and what to do, and offers its fix and its pane."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "Evidence"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", "fix", id="evidence.fix", tooltip="Fix this problem"),
        Binding("enter", "open", "go there", id="evidence.open", tooltip="Go to its pane"),
        CLOSE,
    ]

    def __init__(self, context: Context, todo: Todo) -> None:
        super().__init__(todo.title)
        self._view = context
        self._todo = todo

    def compose_body(self) -> ComposeResult:
        with VerticalScroll():
            yield from indented_blocks(_explanation(self._todo))
        yield SafeText(_advice(self._todo), id="advice")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer a fix unless it would write in read-only mode, and a pane unless it is this one."""
        link = self._todo.link
        if action == "fix":
            return not (self._todo.fix and self._view.read_only)
        if action == "open":
            return link.area is not Area.OVERVIEW or link.scope != self._view.scope
        return True

    def action_fix(self) -> None:
        """Close the dialog, and have the problem fixed."""
        self.answer(EvidenceChoice.FIX)

    def action_open(self) -> None:
        """Close the dialog, and go to where the problem is handled."""
        self.answer(EvidenceChoice.OPEN)


def draw_evidence(todo: Todo) -> Content:
    """Return what to do about a problem, and then why it is listed."""
    return _advice(todo) + safe(f"\n\n{_explanation(todo)}")


def _title_line(todo: Todo) -> Content:
    symbol = safe(f"{todo.level.symbol} ", LEVEL_STYLES[todo.level])
    # The mark comes first, where a long title cannot push it out of sight.
    mark = safe("new ", "bold $accent") if todo.is_new else Content()
    return symbol + mark + safe(todo.title)


def _action(todo: Todo) -> str:
    return f"{todo.action}: {todo.gain}" if todo.gain else todo.action


def _advice(todo: Todo) -> Content:
    return safe("What to do: ", "bold") + safe(_action(todo) if todo.fix else todo.remedy)


def _explanation(todo: Todo) -> str:
    """Return what the title leaves unsaid, and the evidence."""
    paragraphs = [todo.details, "\n".join(todo.evidence)]
    return "\n\n".join(filter(None, paragraphs)) or todo.cause

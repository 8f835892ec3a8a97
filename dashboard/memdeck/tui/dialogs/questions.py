"""The dialogs that ask for one choice or several, and for a line or more of text."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList, SelectionList, TextArea

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.text import one_line, printable

T = TypeVar("T")
ValueT_co = TypeVar("ValueT_co", covariant=True)


@dataclass(frozen=True)
class Choice(Generic[ValueT_co]):
    """A choice is one entry of a `ChoiceDialog`."""

    value: ValueT_co
    label: str
    detail: str = ""

    def matches(self, typed: str) -> bool:
        """Return whether the label and the detail hold every word that was typed."""
        text = f"{self.label} {self.detail}".casefold()
        return all(word in text for word in typed.casefold().split())


class ChoiceDialog(Dialog[Choice[T]]):
    """The dialog shows a list that narrows as the user types. It answers with a `Choice`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "choose", id="choice.choose"),
        Binding("up", "step(-1)", "previous", show=False, id="choice.up"),
        Binding("down", "step(1)", "next", show=False, id="choice.down"),
    ]

    def __init__(
        self, heading: str, choices: Sequence[Choice[T]], *, current: T | None = None
    ) -> None:
        """Make a dialog whose cursor starts on the choice with the value `current`, if any."""
        super().__init__(heading)
        self._choices = list(choices)
        self._matches = list(choices)
        self._current = current
        self._options = OptionList(markup=False)
        self._options.can_focus = False

    def compose_body(self) -> ComposeResult:
        """Show the field above the list."""
        yield _NarrowingInput(placeholder="Type to narrow the list", compact=True)
        yield self._options

    def on_mount(self) -> None:
        """List all the choices."""
        values = [choice.value for choice in self._choices]
        self._list_matches(values.index(self._current) if self._current in values else 0)

    def action_choose(self) -> None:
        """Answer with the highlighted choice."""
        self._options.action_select()

    def action_step(self, step: int) -> None:
        """Move the cursor, going round at either end."""
        if self._matches:
            position = self._options.highlighted or 0
            self._options.highlighted = (position + step) % len(self._matches)

    @on(Input.Changed)
    def _narrow(self, event: Input.Changed) -> None:
        matches = [choice for choice in self._choices if choice.matches(event.value)]
        if matches != self._matches:
            self._matches = matches
            self._list_matches(0)

    @on(OptionList.OptionSelected)
    def _answer_with_option(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._matches[event.option_index])

    def _list_matches(self, cursor: int) -> None:
        labels = [safe(one_line(choice.label, 60)) for choice in self._matches]
        width = max((label.cell_length for label in labels), default=0) + 2
        self._options.set_options(
            label.pad_right(width - label.cell_length) + safe(one_line(choice.detail), "italic")
            for label, choice in zip(labels, self._matches, strict=True)
        )
        self._options.highlighted = cursor if self._matches else None


class _NarrowingInput(Input):
    """This field narrows the list of a `ChoiceDialog`."""

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave Enter to the dialog."""
        return action != "submit"


class ChecklistDialog(Dialog[list[str]]):
    """The dialog lets the user mark any number of choices, and answers with their values."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", "go on", priority=True, id="checklist.accept"),
    ]

    def __init__(self, heading: str, explanation: str, choices: Sequence[Choice[str]]) -> None:
        super().__init__(heading)
        self._explanation = explanation
        entries = [(safe(one_line(choice.label)), choice.value) for choice in choices]
        self._list = SelectionList[str](*entries)

    def compose_body(self) -> ComposeResult:
        """Show the explanation above the list."""
        yield SafeText(self._explanation)
        yield self._list

    def action_accept(self) -> None:
        """Answer with what is marked, which may be nothing."""
        self.answer(self._list.selected)


class PromptDialog(Dialog[str]):
    """The dialog asks for one line, and strips it. It takes an empty line only if `optional`."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "accept", "accept", priority=True, id="prompt.accept"),
    ]

    def __init__(
        self, heading: str, explanation: str = "", *, value: str = "", optional: bool = False
    ) -> None:
        super().__init__(heading)
        self._explanation = explanation
        self._value = value
        self._optional = optional

    def compose_body(self) -> ComposeResult:
        """Show the explanation above the field."""
        if self._explanation:
            yield SafeText(self._explanation)
        yield Input(printable(self._value))

    def action_accept(self) -> None:
        """Submit the field, once it has handled the keys that were typed before Enter."""
        field = self.query_one(Input)
        field.call_later(field.action_submit)

    @on(Input.Submitted)
    def _answer_with_text(self, event: Input.Submitted) -> None:
        text = event.value.strip()
        if text or self._optional:
            self.answer(text)


class EditorDialog(Dialog[str]):
    """The dialog lets the user edit a text of several lines."""

    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", "save", id="editor.save")]

    def __init__(
        self,
        heading: str,
        text: str,
        explanation: str = "",
        *,
        draft: str | None = None,
        must_change: bool = True,
    ) -> None:
        """Make an editor for `text`, which starts from an earlier `draft` if there is one.

        With `must_change`, saving the text as it was is the same as cancelling.
        """
        super().__init__(heading)
        text = text.replace("\r\n", "\n")
        self._original = printable(text)
        self._draft = draft
        self._must_change = must_change
        self._explanation = explanation
        if self._original != text:
            self._explanation += " Control characters are shown, and saved, as visible symbols."

    def compose_body(self) -> ComposeResult:
        """Show the explanation above the editor."""
        if self._explanation:
            yield SafeText(self._explanation.strip())
        yield TextArea(self._draft or self._original)

    def action_save(self) -> None:
        """Answer with the text."""
        text = self.query_one(TextArea).text
        if self._must_change and text == self._original:
            self.answer(None)
        else:
            self.answer(text)

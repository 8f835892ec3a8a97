"""Asking for text."""

from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, TextArea

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.widgets.text import SafeText
from memdeck_core.text import printable


class PromptDialog(Dialog[str]):
    """One line, stripped. It cannot be empty, unless `optional`."""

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
        if self._explanation:
            yield SafeText(self._explanation)
        yield Input(printable(self._value))

    def action_accept(self) -> None:
        # Queued behind the keys that the input has yet to handle.
        self.query_one(Input).call_later(self.query_one(Input).action_submit)

    @on(Input.Submitted)
    def _accept(self, event: Input.Submitted) -> None:
        if event.value.strip() or self._optional:
            self.answer(event.value.strip())


class EditorDialog(Dialog[str]):
    """Several lines. Saving a text that was not changed is the same as cancelling."""

    DEFAULT_CLASSES = "-large"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+s", "save", "save", id="editor.save")]

    def __init__(
        self, heading: str, text: str = "", explanation: str = "", *, draft: str | None = None
    ) -> None:
        super().__init__(heading)
        self._draft = draft
        self._text = printable(text.replace("\r\n", "\n"))
        self._explanation = explanation
        if self._text != text.replace("\r\n", "\n"):
            self._explanation += " Control characters are shown, and saved, as visible symbols."

    def compose_body(self) -> ComposeResult:
        if self._explanation:
            yield SafeText(self._explanation.strip())
        yield TextArea(self._draft or self._text)

    def action_save(self) -> None:
        text = self.query_one(TextArea).text
        self.answer(None if text == self._text else text)

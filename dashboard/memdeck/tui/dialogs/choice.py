"""Asking for one of several things."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import Input, OptionList

from memdeck.tui.dialogs.dialog import Dialog
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText, safe
from memdeck_core.text import one_line

T = TypeVar("T")


@dataclass(frozen=True)
class Choice(Generic[T]):
    value: T
    label: str
    detail: str = ""


class ChoiceDialog(Dialog[Choice[T]]):
    """A list that narrows as the operator types. It answers with the whole `Choice`."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "choose", "choose", id="choice.choose"),
        Binding("up", "step(-1)", "previous", False, id="choice.up"),
        Binding("down", "step(1)", "next", False, id="choice.down"),
    ]

    def __init__(
        self,
        heading: str,
        choices: Sequence[Choice[T]],
        explanation: str = "",
        *,
        current: T | None = None,
    ) -> None:
        super().__init__(heading)
        self._choices = self._shown = list(choices)
        self._explanation = explanation
        self._start = next((i for i, c in enumerate(choices) if c.value == current), 0)
        self._list = OptionList(markup=False)
        self._list.can_focus = False

    def compose_body(self) -> ComposeResult:
        if self._explanation:
            yield SafeText(self._explanation)
        yield _Filter(placeholder="Type to narrow the list", compact=True)
        yield self._list

    def on_mount(self) -> None:
        self._fill(self._start)

    @on(Input.Changed)
    def _narrow(self, event: Input.Changed) -> None:
        words = event.value.casefold().split()
        shown = [
            choice
            for choice in self._choices
            if all(word in f"{choice.label} {choice.detail}".casefold() for word in words)
        ]
        if shown != self._shown:
            self._shown = shown
            self._fill(0)

    @on(OptionList.OptionSelected)
    def _choose(self, event: OptionList.OptionSelected) -> None:
        self.answer(self._shown[event.option_index])

    def action_choose(self) -> None:
        self._list.action_select()

    def action_step(self, step: int) -> None:
        if self._shown:
            self._list.highlighted = ((self._list.highlighted or 0) + step) % len(self._shown)

    def _fill(self, highlighted: int) -> None:
        labels = [safe(one_line(choice.label, 60)) for choice in self._shown]
        width = max((label.cell_length for label in labels), default=0) + 2
        self._list.set_options(
            label.pad_right(width - label.cell_length) + safe(one_line(choice.detail), "italic")
            for label, choice in zip(labels, self._shown, strict=True)
        )
        self._list.highlighted = highlighted if self._shown else None


class _Filter(Input):
    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Leave Enter to the dialog."""
        return action != "submit"

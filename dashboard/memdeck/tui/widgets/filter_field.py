"""The field in which the user types words to filter a list."""

from typing import ClassVar

from textual.binding import Binding, BindingType
from textual.widget import Widget
from textual.widgets import Input


class FilterInput(Input):
    """The field is hidden until it is asked for, and again once it is left empty."""

    DEFAULT_CSS = (
        "FilterInput.-textual-compact { display: none; padding: 0 2; background: $panel; }"
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter,down", "submit", "go to the list", id="scopes.leave-filter"),
    ]

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True)

    def open(self) -> None:
        """Show the field, and take the focus at once, so that no key of a burst is lost."""
        self.display = True
        self.screen.set_focus(self)

    def leave_for(self, widget: Widget) -> None:
        """Pass the focus on, and stay in sight only while there are words."""
        self.screen.set_focus(widget)
        self.display = bool(self.value.strip())

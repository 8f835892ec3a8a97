"""A short list in which each entry leads somewhere."""

from collections.abc import Mapping
from typing import ClassVar

from rich.segment import Segment
from rich.style import Style
from textual.binding import Binding, BindingType
from textual.strip import Strip
from textual.visual import VisualType
from textual.widgets import OptionList
from textual.widgets.option_list import Option

from memdeck.tui.widgets.text import stylesheet


class ActionList(OptionList):
    """The list tells its entries apart by id, so the cursor stays put when it is filled again."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "List"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "cursor_up", "previous", show=False, id="list.up"),
        Binding("down,j", "cursor_down", "next", show=False, id="list.down"),
        Binding("enter", "select", "open", id="list.select", tooltip="Open the highlighted entry"),
    ]

    @property
    def current(self) -> str | None:
        """Return the id of the highlighted entry."""
        option = self.highlighted_option
        return option.id if option else None

    def set_entries(self, entries: Mapping[str, VisualType], empty: VisualType = "") -> None:
        """Show the entries by id, or `empty` if there are none. Their text must be safe already.

        A cursor at the top stays at the top. Any other stays on its entry.
        """
        previous_id = self.current if self.highlighted else None
        options = [Option(prompt, id=entry_id) for entry_id, prompt in entries.items()]
        self.set_options(options or [Option(empty, disabled=True)])
        if previous_id is not None and previous_id in entries:
            self.highlighted = self.get_option_index(previous_id)
        elif entries:
            self.highlighted = 0
        self.refresh_bindings()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """Offer to open an entry only if there is one."""
        return action != "select" or self.current is not None

    def render_line(self, y: int) -> Strip:
        """Draw a line. The highlighted entry loses its own colours, which may be unreadable."""
        line = super().render_line(y)
        cursor = self.get_visual_style("option-list--option-highlighted").rich_style
        backgrounds = [segment.style.bgcolor for segment in line if segment.style]
        if self.has_focus and cursor.bgcolor in backgrounds:
            return Strip(Segment.apply_style(line, post_style=Style(color=cursor.color)))
        return line

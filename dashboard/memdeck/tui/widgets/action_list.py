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

from memdeck.tui.stylesheet import stylesheet


class ActionList(OptionList):
    """Filled again, it keeps the cursor on its entry, or else at the top, if it was there."""

    DEFAULT_CSS = stylesheet(__file__)
    BINDING_GROUP_TITLE = "List"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "cursor_up", "previous", False, id="list.up"),
        Binding("down,j", "cursor_down", "next", False, id="list.down"),
        Binding("enter", "select", "open", id="list.select", tooltip="Open the highlighted entry"),
    ]

    @property
    def current(self) -> str | None:
        option = self.highlighted_option
        return option.id if option else None

    def set_entries(self, entries: Mapping[str, VisualType], empty: VisualType = "") -> None:
        """Prompts must be safe already. With no entries, `empty` is shown."""
        key, keys = self.current if self.highlighted else None, list(entries)
        options = [Option(prompt, id=each) for each, prompt in entries.items()]
        self.set_options(options or [Option(empty, disabled=True)])
        if keys:
            self.highlighted = keys.index(key) if key in keys else 0
        self.refresh_bindings()

    def render_line(self, y: int) -> Strip:
        """An entry's own colours may be unreadable on the cursor's."""
        line = super().render_line(y)
        cursor = self.get_visual_style("option-list--option-highlighted").rich_style
        if self.has_focus and any(s.style and s.style.bgcolor == cursor.bgcolor for s in line):
            return Strip(Segment.apply_style(line, post_style=Style(color=cursor.color)))
        return line

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "select" or self.current is not None

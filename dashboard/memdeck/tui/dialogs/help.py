"""Help for whatever has the focus: what it is for, and every key that works there."""

from collections.abc import Iterable
from inspect import cleandoc
from itertools import groupby
from typing import Any, ClassVar

from rich.table import Column, Table
from rich.text import Text
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widgets import Markdown, Static

from memdeck.tui.dialogs.notice import NoticeDialog
from memdeck.tui.keys import KeyAction, keys_on
from memdeck.tui.stylesheet import stylesheet
from memdeck.tui.widgets.text import SafeText


class HelpDialog(NoticeDialog):
    DEFAULT_CSS = stylesheet(__file__)
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "cancel", "close", False, id="help.close"),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Help")
        nodes = (screen.focused or screen).ancestors_with_self
        self._about = next((cleandoc(node.HELP) for node in nodes if node.HELP), "")
        # Keys without an id are Textual's own, for scrolling and editing text.
        self._keys = [key for key in keys_on(screen) if key.binding.id]
        self._keys.sort(key=lambda key: isinstance(key.node, ScrollView))  # Plain movement: last.

    def compose_body(self) -> ComposeResult:
        width = max(len(key.display) for key in self._keys)
        with VerticalScroll():
            if self._about:
                yield Markdown(self._about, open_links=False)
            for title, keys in groupby(self._keys, lambda key: _title(key.node)):
                yield SafeText(Content.styled(title, "bold"))
                yield _listed(keys, width)


def _title(node: DOMNode) -> str:
    titles = (getattr(outer, "BINDING_GROUP_TITLE", None) for outer in node.ancestors_with_self)
    return next((title for title in titles if title), "")


def _listed(keys: Iterable[KeyAction], width: int) -> Static:
    """Two columns, so that a long explanation wraps beside its key."""
    grid = Table.grid(Column(width=width, justify="right", style="bold"), padding=(0, 2, 0, 0))
    for key in keys:
        about = key.binding.tooltip or key.binding.description
        grid.add_row(Text(key.display), Text(about[:1].upper() + about[1:]))
    return Static(grid, classes="keys")

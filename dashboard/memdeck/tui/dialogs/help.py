"""Help for whatever has the focus: what it is for, and every key that works there."""

from inspect import cleandoc
from itertools import groupby
from typing import Any, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import VerticalScroll
from textual.content import Content
from textual.dom import DOMNode
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widgets import Markdown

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
                lines = [Content.styled(title, "bold"), *(_line(key, width) for key in keys)]
                yield SafeText(Content("\n").join(lines))


def _title(node: DOMNode) -> str:
    titles = (getattr(outer, "BINDING_GROUP_TITLE", None) for outer in node.ancestors_with_self)
    return next((title for title in titles if title), "")


def _line(key: KeyAction, width: int) -> Content:
    about = key.binding.tooltip or key.binding.description
    return Content.assemble(
        (f"{key.display:>{width}}  ", "bold $accent"), about[:1].upper() + about[1:]
    )

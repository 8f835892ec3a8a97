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
from textual.screen import Screen
from textual.scroll_view import ScrollView
from textual.widgets import Markdown, Static

from memdeck.tui.dialogs.dialog import NoticeDialog
from memdeck.tui.keys import ActiveKey, active_keys, key_for
from memdeck.tui.widgets.text import SafeText, safe


class HelpDialog(NoticeDialog):
    """The dialog shows the `HELP` nearest to a screen's focus, and lists the screen's keys."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("question_mark", "cancel", "close", show=False, id="help.close"),
    ]

    def __init__(self, screen: Screen[Any]) -> None:
        super().__init__("Help")
        nodes = (screen.focused or screen).ancestors_with_self
        self._about = next((cleandoc(node.HELP) for node in nodes if node.HELP), "")
        # Keys without an id are Textual's own, for scrolling and editing text.
        keys = [key for key in active_keys(screen) if key.binding.id]
        keys = [key for key in keys if key.keys or key.binding.tooltip]
        # The keys that only move about in a list come late, and actions with no key last.
        self._keys = sorted(keys, key=lambda key: isinstance(key.node, ScrollView))
        self._keys.sort(key=lambda key: not key.keys)

    def compose_body(self) -> ComposeResult:
        """Show the explanation, and then the keys in groups."""
        key_width = max(len(" ".join(key.keys)) for key in self._keys)
        with VerticalScroll():
            if self._about:
                yield Markdown(self._about, open_links=False)
            for title, keys in groupby(self._keys, _group_title):
                yield SafeText(safe(title, "bold"))
                yield Static(_key_table(keys, key_width), classes="keys")


def _group_title(key: ActiveKey) -> str:
    """Return the title of the nearest widget around the key that has one."""
    if not key.keys:
        return f"In the command palette ({key_for(key.node.app, 'app.commands', 'ctrl+p')})"
    for node in key.node.ancestors_with_self:
        title: str | None = getattr(node, "BINDING_GROUP_TITLE", None)
        if title:
            return title
    return ""


def _key_table(keys: Iterable[ActiveKey], key_width: int) -> Table:
    """Return the keys in two columns, so that a long explanation wraps beside its key."""
    table = Table.grid(Column(width=key_width, justify="right", style="bold"), padding=(0, 2, 0, 0))
    for key in keys:
        about = key.binding.tooltip or key.binding.description
        table.add_row(Text(" ".join(key.keys)), Text(about[:1].upper() + about[1:]))
    return table

"""The two lines at the top: what is being looked at, and the tabs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from memdeck.tui.context import Context
from memdeck.tui.keys import key_for
from memdeck.tui.pane import Pane
from memdeck.tui.stylesheet import stylesheet
from memdeck_core.store.spec import DEFAULT_USER
from memdeck_core.text.display import one_line

_GAP = Content("  ")
_SHORTEST_PATH = 12


def _clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": action}))


class Header(Widget):
    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    context: reactive[Context | None] = reactive(None)
    active: reactive[str] = reactive("")
    plugin_running = reactive(False)

    def __init__(self, panes: Iterable[type[Pane[Any]]], *, demo: bool) -> None:
        super().__init__()
        self.auto_links = False
        self._panes = list(panes)
        self._demo = demo

    def render(self) -> Content:
        if self.context is None:
            return Content()
        return Content("\n").join([self._summary(self.context), self._tabs()])

    def _summary(self, context: Context) -> Content:
        user = context.deck.store.user
        marks = _GAP.join(
            Content.styled(text, style)
            for shown, text, style in (
                (self._demo, " DEMO ", "bold reverse $secondary"),
                (user != DEFAULT_USER, f"user {one_line(user, 16)}", "bold $secondary"),
                (context.read_only, "read-only", "bold $warning"),
                (self.plugin_running, "● OpenCode is running", "$warning"),
            )
            if shown
        )
        room = self.size.width - marks.cell_length - 1
        name = Content.styled("memdeck", "bold $primary")
        window = _clickable(Content(f"{context.window.label} ▾"), "screen.pick_window")
        scope = Content.styled(context.name_of(context.scope), "bold")
        scope = scope.truncate(max(8, room - window.cell_length - 13), ellipsis=True)
        parts = [name, _clickable(scope + " ▾", "screen.pick_scope"), window]
        spare = room - _GAP.join([*parts, Content()]).cell_length
        if not self._demo and spare >= _SHORTEST_PATH:
            parts.insert(1, Content.styled(store_label(context, spare), "$text-muted"))
        return _GAP.join(parts).truncate(max(1, room), pad=True) + " " + marks

    def _tabs(self) -> Content:
        tabs = []
        for pane in self._panes:
            key = key_for(self.app, f"pane.{pane.NAME}", pane.KEY)
            label = Content(f" {key} {pane.NAME.title()} ")
            style = "bold reverse $primary" if self.active == pane.NAME else "$text-muted"
            tabs.append(_clickable(label.stylize(style), f"screen.open_pane({pane.NAME!r})"))
        return Content().join(tabs)


def store_label(context: Context, width: int) -> str:
    """The store's path from the home folder, cut at the front: its end tells stores apart."""
    settings = context.deck.settings
    label, home = settings.store, settings.places.home.resolve()
    if Path(label).is_relative_to(home):
        label = str("~" / Path(label).relative_to(home))
    label = one_line(label, 4096)
    while Content(label).cell_length > width:
        label = "…" + label[2:]
    return label

"""The two lines at the top: what is being looked at, and the tabs."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from memdeck.tui.context import Context
from memdeck.tui.keys import key_for
from memdeck.tui.stylesheet import stylesheet
from memdeck_core.config import FleetSettings
from memdeck_core.store import DEFAULT_USER
from memdeck_core.text import one_line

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

    def __init__(self, panes: Mapping[str, str], *, demo: bool) -> None:
        super().__init__()
        self.auto_links = False
        self._panes = panes
        self._demo = demo

    def render(self) -> Content:
        if self.context is None:
            return Content()
        return Content("\n").join([self._summary(self.context), self._tabs()])

    def _summary(self, context: Context) -> Content:
        marks = _GAP.join(self._marks(context))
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

    def _marks(self, context: Context) -> Iterator[Content]:
        if self._demo:
            yield Content.styled(" DEMO ", "bold reverse $secondary")
        if (user := context.deck.store.user) != DEFAULT_USER:
            yield Content.styled(f"user {one_line(user, 16)}", "bold $secondary")
        if context.read_only:
            yield Content.styled("read-only", "bold $warning")
        if self.plugin_running:
            yield Content.styled("● OpenCode is running", "$warning")
        if context.deck.settings.own(FleetSettings).stores:
            key = Content.styled(key_for(self.app, "store.fleet", "0"), "bold $accent")
            yield _clickable(key + " fleet", "screen.command('store.fleet')")

    def _tabs(self) -> Content:
        """Roomy if that fits; else close together; else only the open pane has its name."""
        for gap, all_named in ((" ", True), ("", True), ("", False)):
            tabs = Content()
            for name in self._panes:
                tabs = self._with_tab(tabs, name, named=all_named, gap=gap)
            if tabs.cell_length <= self.size.width:
                break
        return tabs

    def _with_tab(self, tabs: Content, name: str, *, named: bool, gap: str) -> Content:
        is_open = self.active == name
        key = key_for(self.app, f"pane.{name}", self._panes[name])
        label = f"{key} {name.title()}" if named or is_open else key
        before = " " if gap or not tabs else ""
        tab = _clickable(Content(f"{before}{label} "), f"screen.open_pane({name!r})")
        if not is_open:
            return tabs + tab.stylize("$text-muted").stylize("bold $accent", 0, len(before + key))
        # Close together, two tabs share a space, and the open one is lit on both sides.
        return (tabs + tab).stylize("bold reverse $primary", len(tabs) - (not before))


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

"""The top of the dashboard: what is being looked at, the tabs, and any warnings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len
from textual.content import Content
from textual.reactive import reactive
from textual.style import Style
from textual.widget import Widget

from memdeck.tui.keys import key_for
from memdeck.tui.panes import PaneTab
from memdeck.tui.widgets.text import stylesheet
from memdeck_core import store
from memdeck_core.config import FleetSettings
from memdeck_core.text import one_line

if TYPE_CHECKING:
    from memdeck.tui.context import Context

_GAP = "  "
"""This is a string because `Content.join` miscounts when its separator has been measured."""
_NAME = Content.styled("memdeck", "bold $primary")
_MIN_PATH_WIDTH = 12
_MIN_SCOPE_WIDTH = 8
_FIXED_WIDTH = cell_len("memdeck") + cell_len(" ▾") + 3 * len(_GAP)
"""The width of what stands around the agent, the scope and the time window."""


class Header(Widget):
    """The header names the agent, the store, the scope and the time window, above the tabs."""

    DEFAULT_CSS = stylesheet(__file__)
    SCOPED_CSS = False  # The stylesheet also holds the banner's styles.
    ALLOW_SELECT = False

    context: reactive[Context | None] = reactive(None)
    active_tab = reactive("")
    agent_running = reactive(False)
    tabs_with_data: reactive[frozenset[str]] = reactive(frozenset())

    def __init__(self, tabs: Sequence[PaneTab], *, demo: bool) -> None:
        super().__init__()
        self.auto_links = False
        self._tabs = tabs
        self._demo = demo

    def render(self) -> Content:
        """Draw both lines. Until the store is open, the first has only the name."""
        first = _NAME if self.context is None else self._context_line(self.context)
        return Content("\n").join([first, self._tab_line()])

    def _context_line(self, context: Context) -> Content:
        badges = Content(_GAP).join(self._badges(context))
        room = self.size.width - badges.cell_length - 1
        window = Content(f"{context.window.label} ▾")
        agent = Content(f"{context.deck.agent.title} ▾")
        taken = agent.cell_length + window.cell_length + _FIXED_WIDTH
        scope_width = max(_MIN_SCOPE_WIDTH, room - taken)
        scope = Content.styled(context.name_of(context.scope), "bold")
        scope = scope.truncate(scope_width, ellipsis=True)
        parts = [
            _NAME,
            _clickable(agent, "screen.command('store.fleet')"),
            _clickable(scope + " ▾", "screen.pick_scope"),
            _clickable(window, "screen.pick_window"),
        ]
        path_width = room - Content(_GAP).join(parts).cell_length - len(_GAP)
        if not self._demo and path_width >= _MIN_PATH_WIDTH:
            parts.insert(2, Content.styled(store_label(context, path_width), "$text-muted"))
        return Content(_GAP).join(parts).truncate(max(1, room), pad=True) + " " + badges

    def _badges(self, context: Context) -> Iterator[Content]:
        deck = context.deck
        if self._demo:
            yield Content.styled(" DEMO ", "bold reverse $secondary")
        if deck.store.user != store.DEFAULT_USER:
            yield Content.styled(f"user {one_line(deck.store.user, 16)}", "bold $secondary")
        if context.read_only:
            yield Content.styled("read-only", "bold $warning")
        if self.agent_running:
            yield Content.styled("● running", "$warning")
        if deck.settings.own(FleetSettings).stores:
            key = Content.styled(key_for(self.app, "store.fleet", "0"), "bold $accent")
            yield _clickable(key + " fleet", "screen.command('store.fleet')")

    def _tab_line(self) -> Content:
        """Return the tabs in the roomiest form that fits."""
        tabs = [tab for tab in self._tabs if self._is_shown(tab)]
        everyday = [tab for tab in tabs if tab.has_data is None]
        for roomy, named in ((True, tabs), (False, tabs), (False, everyday)):
            line = self._draw_tabs(tabs, named, roomy=roomy)
            if line.rstrip().cell_length <= self.size.width:
                return line.truncate(self.size.width)
        return self._draw_tabs(tabs, [], roomy=False)

    def _is_shown(self, tab: PaneTab) -> bool:
        return tab.has_data is None or tab.name in (self.active_tab, *self.tabs_with_data)

    def _draw_tabs(
        self, tabs: Sequence[PaneTab], named: Sequence[PaneTab], *, roomy: bool
    ) -> Content:
        """Return the tabs. Each has a space on both sides, which neighbours share unless roomy."""
        line = Content()
        for tab in tabs:
            is_active = tab.name == self.active_tab
            key = key_for(self.app, tab.binding_id, tab.key)
            label = f"{key} {tab.title}" if tab in named or is_active else key
            if roomy or not line:
                line += " "
            start = len(line)
            line += _clickable(Content(f"{label} "), f"screen.{tab.binding.action}")
            if is_active:
                line = line.stylize("bold reverse $primary", start - 1)
            else:
                line = line.stylize("$text-muted", start)
                line = line.stylize("bold $accent", start, start + len(key))
        return line


class Banner(Widget):
    """The banner shows what is wrong with the store or the settings, for as long as it is."""

    warnings: reactive[tuple[str, ...]] = reactive((), bindings=True)

    def watch_warnings(self, warnings: tuple[str, ...]) -> None:
        """Take no room while there is no warning."""
        self.display = bool(warnings)

    async def on_click(self) -> None:
        """Show all the warnings in full."""
        await self.run_action("screen.warnings")

    def render(self) -> Content:
        """Draw the first warning, and the key that shows them all."""
        if not self.warnings:
            return Content()
        key = key_for(self.app, "view.warnings", "!")
        verb = f"read all {len(self.warnings)}" if len(self.warnings) > 1 else "read"
        hint = Content.assemble("  ", (key, "bold"), f" {verb}")
        first = Content(f"▲ {one_line(self.warnings[0], 400)}")
        room = max(1, self.size.width - hint.cell_length)
        return first.truncate(room, ellipsis=True, pad=True) + hint


def store_label(context: Context, width: int) -> str:
    """Return the store's path, cut at the front to fit, because its end tells stores apart."""
    settings = context.deck.settings
    home = settings.places.home.resolve()
    label = settings.store
    if Path(label).is_relative_to(home):
        label = str("~" / Path(label).relative_to(home))
    label = one_line(label, 4096)
    while cell_len(label) > width:
        label = "…" + label[2:]
    return label


def _clickable(content: Content, action: str) -> Content:
    return content.stylize(Style.from_meta({"@click": action}))

"""One line for what is wrong with the store or the settings, for as long as it is."""

from textual.content import Content
from textual.reactive import reactive
from textual.widget import Widget

from memdeck.tui.keys import key_for
from memdeck.tui.stylesheet import stylesheet
from memdeck_core.text import one_line


class Banner(Widget):
    DEFAULT_CSS = stylesheet(__file__)

    warnings: reactive[tuple[str, ...]] = reactive((), bindings=True)

    def watch_warnings(self, warnings: tuple[str, ...]) -> None:
        self.display = bool(warnings)

    async def on_click(self) -> None:
        await self.run_action("screen.warnings")

    def render(self) -> Content:
        if not self.warnings:
            return Content()
        rest = f"read all {len(self.warnings)}" if self.warnings[1:] else "read"
        hint = Content.assemble("  ", (key_for(self.app, "view.warnings", "!"), "bold"), f" {rest}")
        first = Content(f"▲ {one_line(self.warnings[0], 400)}")
        room = max(1, self.size.width - hint.cell_length)
        return first.truncate(room, ellipsis=True, pad=True) + hint

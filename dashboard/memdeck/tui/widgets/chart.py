"""A plotext chart that follows the theme and the widget's size."""

from types import ModuleType

from rich.text import Text
from textual.color import Color
from textual.content import Content
from textual.widget import Widget

from memdeck.tui.widgets.text import safe

Rgb = tuple[int, int, int]


class Chart(Widget):
    """plotext draws on one global figure, so it is used only from the event loop."""

    ALLOW_SELECT = False

    def draw(self, plot: ModuleType) -> None:
        raise NotImplementedError

    def empty_message(self) -> str | None:
        """Why there is nothing to draw, if there is not."""
        raise NotImplementedError

    def color(self, variable: str) -> Rgb:
        """One of the theme's colours, as it looks on this widget's background."""
        background, foreground = self.colors[2:]
        value = self.app.theme_variables[variable]
        # A theme may leave a text colour to be worked out from the background.
        return (foreground if value.startswith("auto") else background + Color.parse(value)).rgb

    def render(self) -> Content | Text:
        width, height = self.size
        if (message := self.empty_message()) is not None or width < 16 or height < 2:
            return safe(message or "", "$text-muted")
        import plotext

        plotext.clear_figure()
        plotext.limit_size(False, False)
        plotext.plot_size(width, height)
        plotext.theme("clear")
        plotext.frame(False)
        plotext.ticks_color(self.color("text-muted"))
        self.draw(plotext)
        return Text.from_ansi(plotext.build().rstrip("\n"), no_wrap=True)

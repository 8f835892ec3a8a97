"""A plotext chart that follows the theme and the widget's size."""

from types import ModuleType

from rich.text import Text
from textual.color import Color
from textual.content import Content
from textual.widget import Widget

from memdeck.tui.widgets.text import safe

_MIN_WIDTH = 16
_MIN_HEIGHT = 2


class Chart(Widget):
    """A chart is drawn by its subclass, which implements `draw` and `empty_message`.

    plotext draws on one global figure, so use it only from the event loop.
    """

    ALLOW_SELECT = False

    def draw(self, plot: ModuleType) -> None:
        """Draw on `plot`, which is the plotext module with an empty figure of the right size."""
        raise NotImplementedError

    def empty_message(self) -> str | None:
        """Return why there is nothing to draw, or None if there is something."""
        raise NotImplementedError

    def color(self, variable: str) -> tuple[int, int, int]:
        """Return one of the theme's colours, as it looks on this widget's background."""
        background, foreground = self.colors[2:]
        value = self.app.theme_variables[variable]
        if value.startswith("auto"):  # The theme leaves it to be worked out from the background.
            return foreground.rgb
        return (background + Color.parse(value)).rgb

    def render(self) -> Content | Text:
        """Draw the chart, if there is something to draw and room for it."""
        width, height = self.size
        message = self.empty_message()
        if message is not None or width < _MIN_WIDTH or height < _MIN_HEIGHT:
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

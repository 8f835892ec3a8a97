"""A checkbox whose state does not rest on colour."""

from textual.content import Content
from textual.widgets import Checkbox


class TickBox(Checkbox):
    def __init__(self, label: str, *, id: str | None = None) -> None:
        super().__init__(Content(label), id=id, compact=True)

    def render(self) -> Content:
        label = self.label.stylize(self.get_visual_style("toggle--label"))
        return Content.assemble("[x] " if self.value else "[ ] ", label)

"""The line at the bottom of a screen that shows the keys that work there."""

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from memdeck.tui.keys import KeyAction, keys_on
from memdeck.tui.stylesheet import stylesheet

_GAP = Content("  ")


class KeyBar(Widget):
    """Unlike `Footer`, it leaves out whole keys that do not fit, and never the way to help."""

    DEFAULT_CSS = stylesheet(__file__)
    ALLOW_SELECT = False

    def on_mount(self) -> None:
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        keys = [key for key in keys_on(self.screen) if key.binding.show]
        lasting = [key for key in keys if (key.binding.id or "").startswith("app.")]
        right = _GAP.join(self._label(key) for key in lasting)
        room = self.size.width - right.cell_length
        left = Content()
        for label in (self._label(key) for key in keys if key not in lasting):
            if left.cell_length + label.cell_length + _GAP.cell_length <= room:
                left += label + _GAP
        return left.pad_right(room - left.cell_length) + right

    def action_press(self, key: str) -> None:
        self.app.simulate_key(key)

    def _label(self, key: KeyAction) -> Content:
        shown = key.binding.key_display or key.keys[0]
        label = Content.assemble((shown, "bold $accent"), " ", key.binding.description)
        if not key.enabled:
            return label.stylize("dim")
        return label.stylize(Style.from_meta({"@click": f"press({key.binding.key!r})"}))

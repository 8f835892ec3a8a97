"""The keys that work at this moment, for the key bar, the help and the command palette.

Every binding has an id. The manual lists the ids, and the user's keymap gives them other keys.
So a sentence that names a key must ask `key_for`.

Only what an operator does every week has a key, and a key means the same in every pane. The
rest is declared with `NO_KEY`: the command palette offers it, and the keymap can give it a key.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

from textual.app import App
from textual.binding import Binding
from textual.content import Content
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen
from textual.style import Style
from textual.widget import Widget

NO_KEY = "no-key:"
"""The default key of an action that is found in the command palette. No keyboard has it."""

_GAP = "  "
"""This is a string because `Content.join` miscounts when its separator has been measured."""


@runtime_checkable
class HasKeymap(Protocol):
    """An app of this kind has the user's keymap, from binding ids to keys."""

    keymap: Mapping[str, str]


@dataclass
class ActiveKey:
    """An active key is one action, with all the keys that are bound to it."""

    node: DOMNode
    binding: Binding
    enabled: bool
    keys: list[str]
    """The keys as they are shown. An action that is only in the command palette has none."""


def default_key(key: str, binding_id: str) -> str:
    """Return the key to declare. Textual keeps one binding for each key, so `NO_KEY` is varied."""
    return key + binding_id if key == NO_KEY else key


def is_real(key: str) -> bool:
    """Return whether the key can be pressed."""
    return not key.startswith(NO_KEY)


def binding_in(
    group: str, key: str, action: str, label: str, tooltip: str, *, show: bool = True
) -> Binding:
    """Return a binding whose id is made of its group and its action, as in "findings.fix"."""
    binding_id = f"{group}.{action.replace('_', '-')}"
    key = default_key(key, binding_id)
    return Binding(key, action, label, show, id=binding_id, tooltip=tooltip)


def bound_keys(app: App[Any], binding_id: str, default: str) -> list[str]:
    """Return a binding's keys, with the user's keymap applied."""
    keymap = app.keymap if isinstance(app, HasKeymap) else {}
    return keymap.get(binding_id, default).split(",")


def key_for(app: App[Any], binding_id: str, default: str) -> str:
    """Return the key to name in a sentence, with the user's keymap applied.

    For an action with no key, that is the key of the command palette.
    """
    key = bound_keys(app, binding_id, default)[0]
    if not is_real(key):
        return bound_keys(app, "app.commands", "ctrl+p")[0]
    return key if len(key) == 1 else app.get_key_display(Binding(key, ""))


def active_keys(screen: Screen[Any]) -> list[ActiveKey]:
    """Return the keys that work on the screen, from the focused widget outwards."""
    by_action: dict[tuple[DOMNode, str], ActiveKey] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if binding.system or _is_typed_as_text(screen, binding.key):
            continue
        action = (node, binding.id or binding.action)
        active = by_action.setdefault(action, ActiveKey(node, binding, enabled, []))
        if is_real(binding.key):
            active.keys.append(screen.app.get_key_display(replace(binding, key_display=None)))
    # A keymap moves the bindings that it changes to the end, where the key bar would drop them.
    nodes = [node for node, _ in by_action]
    return sorted(by_action.values(), key=lambda key: (nodes.index(key.node), _declared_index(key)))


class KeyBar(Widget):
    """The bar at the bottom of a screen shows the keys that work there.

    Unlike Textual's `Footer`, it leaves out whole keys that do not fit. It never leaves out the
    app's own keys, which lead to the help. Actions with no key follow the command palette's.
    """

    ALLOW_SELECT = False

    def on_mount(self) -> None:
        """Redraw whenever the bindings change."""
        self.auto_links = False
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        """Draw the app's keys on the right, and as many others as fit on the left."""
        keys = [key for key in active_keys(self.screen) if key.binding.show]
        app_keys = [key for key in keys if (key.binding.id or "").startswith("app.")]
        other_labels = [_key_label(key) for key in keys if key.keys and key not in app_keys]
        for index, key in enumerate(key for key in keys if not key.keys):
            palette_key = "" if index else self.app.get_key_display(self._palette_binding)
            other_labels.append(_key_label(replace(key, keys=[palette_key])))
        right = Content(_GAP).join(_key_label(key) for key in app_keys)
        room = self.size.width - right.cell_length
        left = Content()
        for label in other_labels:
            if left.cell_length + label.cell_length + len(_GAP) <= room:
                left += label + _GAP
        return left.pad_right(room - left.cell_length) + right

    @property
    def _palette_binding(self) -> Binding:
        return Binding(key_for(self.app, "app.commands", "ctrl+p"), "")

    def action_press(self, key: str) -> None:
        """Press the key whose label was clicked."""
        self.app.simulate_key(key)


def _key_label(key: ActiveKey) -> Content:
    name = key.binding.key_display or key.keys[0]
    label = Content(key.binding.description)
    if name:
        label = Content.assemble((name, "bold $accent"), " ", label)
    if not key.enabled:
        return label.stylize("dim")
    return label.stylize(Style.from_meta({"@click": f"press({key.binding.key!r})"}))


def _is_typed_as_text(screen: Screen[Any], key: str) -> bool:
    """Return whether a text field takes the key. Textual misses a few such keys, like `slash`."""
    symbol = format_key(key) if is_real(key) else ""
    if screen.focused is None or len(symbol) != 1 or not symbol.isascii():
        return False
    return screen.focused.check_consume_key(key, symbol)


def _declared_index(key: ActiveKey) -> int:
    """Return the position of the key's binding in its class. Inherited bindings come last."""
    ids = [getattr(binding, "id", None) for binding in key.node.BINDINGS]
    return ids.index(key.binding.id) if key.binding.id in ids else len(ids)

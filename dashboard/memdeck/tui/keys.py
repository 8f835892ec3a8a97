"""The keys that work on a screen at this moment, for the key bar, the help and the palette."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, runtime_checkable

from textual.app import App
from textual.binding import Binding
from textual.dom import DOMNode
from textual.keys import format_key
from textual.screen import Screen


@runtime_checkable
class HasKeymap(Protocol):
    keymap: Mapping[str, str]


@dataclass
class KeyAction:
    """One action, with every key that is bound to it."""

    node: DOMNode
    binding: Binding
    enabled: bool
    keys: list[str]

    @property
    def display(self) -> str:
        return " ".join(self.keys)


def binding_in(
    group: str, key: str, action: str, label: str, tooltip: str, *, show: bool = True
) -> Binding:
    """A binding whose id in the keymap is its group and its action."""
    binding_id = f"{group}.{action.replace('_', '-')}"
    return Binding(key, action, label, show, id=binding_id, tooltip=tooltip)


def keys_on(screen: Screen[Any]) -> list[KeyAction]:
    """From the focused widget outwards, with the operator's keymap applied."""
    actions: dict[tuple[DOMNode, str], KeyAction] = {}
    for node, binding, enabled, _ in screen.active_bindings.values():
        if not (binding.system or _is_typed_as_text(screen, binding.key)):
            action = KeyAction(node, binding, enabled, [])
            action = actions.setdefault((node, binding.id or binding.action), action)
            action.keys.append(screen.app.get_key_display(replace(binding, key_display=None)))
    # A keymap moves the bindings that it changes to the end, where the key bar would drop them.
    nodes = [node for node, _ in actions]
    return sorted(actions.values(), key=lambda a: (nodes.index(a.node), _declared_place(a)))


def _is_typed_as_text(screen: Screen[Any], key: str) -> bool:
    """Textual leaves such keys out by itself, but for a few, such as `slash`."""
    sign = format_key(key)
    is_sign = len(sign) == 1 and sign.isascii()
    return is_sign and screen.focused is not None and screen.focused.check_consume_key(key, sign)


def _declared_place(action: KeyAction) -> int:
    ids = [getattr(binding, "id", None) for binding in action.node.BINDINGS]
    return ids.index(action.binding.id) if action.binding.id in ids else len(ids)


def bound_keys(app: App[Any], binding_id: str, default: str) -> list[str]:
    """A binding's keys, with the operator's keymap applied."""
    keymap = app.keymap if isinstance(app, HasKeymap) else {}
    return keymap.get(binding_id, default).split(",")


def key_for(app: App[Any], binding_id: str, default: str) -> str:
    """The key to name in a sentence: the one in the operator's keymap, if there is one."""
    key = bound_keys(app, binding_id, default)[0]
    return key if len(key) == 1 else app.get_key_display(Binding(key, ""))

"""A key that belongs here, but does nothing at the moment, says why."""

from collections.abc import Iterator
from typing import Any

from textual import actions, events
from textual.binding import Binding
from textual.dom import DOMNode
from textual.screen import Screen

from memdeck.tui.command import READ_ONLY, Invocation
from memdeck.tui.keys import bound_keys
from memdeck.tui.registry import COMMANDS


def explain_idle_key(screen: Screen[Any], pressed: events.Key, on: Invocation) -> None:
    if pressed.key in screen.active_bindings:
        return
    if meant := next(_declared_for(screen, pressed), None):
        node, binding = meant
        if why := _obstacle(node, binding, on):
            screen.notify(why, title=binding.description.capitalize(), timeout=3)


def _declared_for(screen: Screen[Any], pressed: events.Key) -> Iterator[tuple[DOMNode, Binding]]:
    """From the focused widget outwards."""
    for node in (screen.focused or screen).ancestors_with_self:
        for binding in node.BINDINGS:
            if isinstance(binding, Binding) and binding.id:
                keys = bound_keys(screen.app, binding.id, binding.key)
                if pressed.key in keys or pressed.character in keys:
                    yield node, binding


def _obstacle(node: DOMNode, binding: Binding, on: Invocation) -> str | None:
    if command := COMMANDS.get(binding.id or ""):
        return command.obstacle(on)
    _, action, _ = actions.parse(binding.action)
    return READ_ONLY if on.context.read_only and action in getattr(node, "CHANGES", ()) else None

"""What the command palette offers beyond the keys that work at the moment."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from textual.app import SystemCommand
from textual.binding import Binding
from textual.screen import Screen

from memdeck.tui.command import Command, Invocation
from memdeck.tui.flows import start_flow
from memdeck.tui.keys import key_for, keys_on
from memdeck.tui.messages import Jump, Target, tell_dashboard
from memdeck.tui.pane import Pane
from memdeck.tui.pickers import pick_scope
from memdeck.tui.registry import COMMANDS, PANE_KEYS, pane_class


def errands(screen: Screen[Any], on: Invocation) -> Iterator[SystemCommand]:
    """What no key does here, but can be done from here: a newcomer does not know where to go."""
    at_hand = {key.binding.id for key in keys_on(screen)}
    for command in COMMANDS.values():
        if command.id not in at_hand and not command.obstacle(replace(on, scope="any")):
            run = partial(start_flow, on.app, partial(_run_on_a_scope, command, on))
            yield SystemCommand(command.about, "", run)
    for pane in map(pane_class, PANE_KEYS):
        for binding in _errands_of(pane, on):
            if binding.id and binding.id not in at_hand:
                way = [(f"pane.{pane.NAME}", PANE_KEYS[pane.NAME]), (binding.id, binding.key)]
                keys = " ".join(key_for(on.app, *step) for step in way)
                go = partial(tell_dashboard, on.app, Jump(pane.NAME, Target(action=binding.action)))
                yield SystemCommand(f"{binding.tooltip} ({keys})", "", go)


def _errands_of(pane: type[Pane[Any]], on: Invocation) -> list[Binding]:
    offered = pane.ERRANDS - pane.CHANGES if on.context.read_only else pane.ERRANDS
    return [b for b in pane.BINDINGS if isinstance(b, Binding) and b.action in offered]


async def _run_on_a_scope(command: Command, on: Invocation) -> None:
    if command.needs == "scope":
        heading = f"{command.label.capitalize()} which scope?"
        if (scope := on.context.scope or await pick_scope(on, heading)) is None:
            return
        on = replace(on, scope=scope)
    await command.run(on)

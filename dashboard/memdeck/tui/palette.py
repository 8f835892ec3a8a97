"""The command palette, which offers every action whether or not it has a key."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from textual.app import SystemCommand
from textual.command import DiscoveryHit, Hits
from textual.screen import Screen
from textual.system_commands import SystemCommandsProvider

from memdeck.tui.keys import active_keys


class NearestFirstProvider(SystemCommandsProvider):
    """The provider lists the app's commands in their own order, where Textual would sort them."""

    async def discover(self) -> Hits:
        """Yield what the palette shows before anything is typed."""
        for command in self.app.get_system_commands(self.screen):
            yield DiscoveryHit(command.title, command.callback)


def actions_of(screen: Screen[Any]) -> Iterator[SystemCommand]:
    """Yield the actions that apply, from the focus outwards. Those with no key come first."""
    for key in sorted(active_keys(screen), key=lambda key: bool(key.keys)):
        binding = key.binding
        if key.enabled and binding.tooltip and binding.id not in (None, "app.commands"):
            title = f"{binding.tooltip} ({key.keys[0]})" if key.keys else binding.tooltip
            yield SystemCommand(title, "", partial(screen.app.run_action, binding.action, key.node))

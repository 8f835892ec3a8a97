"""Telling whether memdeck has taken the plugin's place, from the file that connecting wrote."""

import json
import re
from typing import Any

from memdeck_core.adapter.connection import Launch
from memdeck_core.agents.opencode.files import (
    lists_plugin,
    opencode_configs,
    own_plugin_file,
    plugin_scripts,
)
from memdeck_core.config.places import Places
from memdeck_core.config.settings import Settings

SETTINGS_LINE = re.compile(r"^const SETTINGS = (\{.*\})\r?$", re.MULTILINE)
"""This finds the line of `plugin.js` that connecting fills in."""


def installed_settings(places: Places) -> dict[str, Any]:
    """Return the settings in memdeck's plugin file, which are empty if it is not installed."""
    try:
        line = SETTINGS_LINE.search(own_plugin_file(places).read_text(encoding="utf-8"))
        return dict(json.loads(line[1])) if line else {}
    except (OSError, ValueError):
        return {}


def installed_launch(places: Places) -> Launch | None:
    """Return how OpenCode starts memdeck, or None if it is not connected."""
    settings = installed_settings(places)
    if not settings.get("command"):
        return None
    return Launch(settings["command"], settings.get("environment", {}))


def has_switched_off_plugin(places: Places) -> bool:
    """Return whether connecting switched the old plugin off. Its settings then still apply."""
    return any("mcp" not in each for each in installed_settings(places).get("switchedOff", ()))


def old_plugin_sources(places: Places) -> list[str]:
    """Return the files and variables that make OpenCode load the old plugin in this folder."""
    configs = opencode_configs(places, [])
    listing = [config.origin for config in configs if lists_plugin(places, config)]
    return [*listing, *map(str, plugin_scripts(places))]


def replaced_at(places: Places) -> float | None:
    """Return when memdeck replaced the plugin, in seconds, or None if OpenCode may load it."""
    if installed_launch(places) is None or old_plugin_sources(places):
        return None
    return own_plugin_file(places).stat().st_mtime


def is_replaced(settings: Settings) -> bool:
    """Return whether OpenCode uses this store through memdeck, with the plugin switched off."""
    launch = installed_launch(settings.places)
    if launch is None or old_plugin_sources(settings.places):
        return False
    return launch.store(settings) == settings.store

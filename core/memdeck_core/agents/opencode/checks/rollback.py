"""How to take the plugin out of OpenCode. The procedure in its guide disables nothing."""

from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    lists_plugin,
    opencode_configs,
    plugin_scripts,
)
from memdeck_core.config.settings import Settings

ROLL_BACK = "If that does not cure it, roll back: `memdeck doctor rollback` gives the steps."


def rollback_steps(settings: Settings) -> list[str]:
    """With the files of this machine that load the plugin."""
    places = settings.places
    configs = opencode_configs(places, [])
    listing = [config.origin for config in configs if lists_plugin(places, config)]
    linked = plugin_scripts(places)
    remove = [f'Remove {PLUGIN_NAME} from the "plugin" list in {file}.' for file in listing]
    remove += [f"Move {path} out of that folder, from which OpenCode loads it." for path in linked]
    elsewhere = (
        f'Remove {PLUGIN_NAME} from the "plugin" list of opencode.json. None that applies to this '
        "folder lists it, so look in each project's."
    )
    return [
        "Keep a copy, with the evidence for audits: `memdeck backup FILE`.",
        *(remove or [elsewhere]),
        "Quit every OpenCode process, servers included, and start it again.",
        "Run a turn. `memdeck recalls --since 1h` must show nothing newer than the restart.",
        f"Leave {settings.store} in place: memdeck still opens it, and the plugin resumes from it.",
    ]

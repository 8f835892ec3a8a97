"""The headings under which `--help` lists the commands."""

from collections.abc import Mapping

import click

_MODULES_BY_HEADING = {
    "Looking": ("demo", "health", "scopes", "memories", "search", "recalls", "doctor", "findings"),
    "Labelling": ("audit", "feedback"),
    "Changing": ("changes", "consolidate", "quarantine", "erasure"),
    "Upkeep": ("upkeep", "transfer"),
    "Serving": ("serving", "tool"),
    "Episodes and facts": ("episodes",),
    "Evaluating": ("benchmark_packs", "benchmark_runs", "tune", "objective_state"),
}
_HEADINGS = {module: heading for heading, each in _MODULES_BY_HEADING.items() for module in each}


def sections(commands: Mapping[str, click.Command]) -> dict[str, list[str]]:
    """Each heading, with the names of the commands that its modules define."""
    found: dict[str, list[str]] = {heading: [] for heading in (*_MODULES_BY_HEADING, "Other")}
    for name, command in sorted(commands.items()):
        module = getattr(command.callback, "__module__", "").rpartition(".")[2]
        found[_HEADINGS.get(module, "Other")].append(name)
    return {heading: names for heading, names in found.items() if names}

"""The headings under which `--help` lists the commands."""

from collections.abc import Mapping

import click

_MEMBERS = {
    "Looking": ("demo", "health", "scopes", "memories", "search", "recalls", "doctor", "findings"),
    "Labelling": ("audit", "feedback"),
    "Changing": ("changes", "consolidate", "quarantine", "erasure"),
    "Upkeep": ("upkeep", "transfer", "reembed", "expand"),
    "Serving": ("serving", "tool"),
    "Episodes and facts": ("episodes",),
    "Evaluating": ("benchmark_packs", "benchmark_runs", "tune", "objective_state"),
}
"""Modules of `commands`, and single commands that belong elsewhere than their module."""
_HEADINGS = {member: heading for heading, each in _MEMBERS.items() for member in each}


def sections(commands: Mapping[str, click.Command]) -> dict[str, list[str]]:
    """Each heading, with the names of the commands under it."""
    found: dict[str, list[str]] = {heading: [] for heading in (*_MEMBERS, "Other")}
    for name, command in sorted(commands.items()):
        module = getattr(command.callback, "__module__", "").rpartition(".")[2]
        found[_HEADINGS.get(name) or _HEADINGS.get(module, "Other")].append(name)
    return {heading: names for heading, names in found.items() if names}

"""Settings that someone wrote and the plugin does not read. It never says so itself."""

from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from memdeck_core.adapter.checks import Check, Result
from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    PREFIX,
    opencode_config,
    sidecar_paths,
    worktree_of,
)
from memdeck_core.config.files import read_layer
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.errors import Problem
from memdeck_core.progress import Progress
from memdeck_core.text.display import one_line

_ALSO_READ = (
    "$schema",
    "globalDetectionThreshold",
    "embedding.apiKey",
    "dedup.candidateLimit",
    "injection.codeSummarization",
)
_WITHOUT_EFFECT = {
    "injection.maxMemories": f"Set {PREFIX}INJECTION_<TASK>_MAX_MEMORIES instead.",
    "injection.budgetTokens": f"Set {PREFIX}INJECTION_<TASK>_BUDGET_TOKENS instead.",
    "injection.maxCharsPerMemory": "Use injection.summarization instead.",
}


def _run(deck: Deck, progress: Progress) -> Result:
    settings = deck.settings
    read = [path for path in sidecar_paths(settings.places) if path.is_file()]
    notices = [*settings.notices, *_misplaced(settings, read)]
    idle = []
    for path in read:
        layer = read_layer(path, [], plugin_reads=True)
        keys = list(_keys(dict(layer.values))) if layer else []
        notices += _unknown(settings, path, keys)
        idle += [
            f"{key} in {path} has no effect. {_WITHOUT_EFFECT[key]}"
            for key in keys
            if key in _WITHOUT_EFFECT
        ]
    found = (
        f"The plugin reads {', '.join(map(str, read))}."
        if read
        else "The plugin has no settings file."
    )
    faults = [(notice.cause, notice.remedy) for notice in notices]
    return Result.of(faults, "\n".join([found, *idle]))


def _misplaced(settings: Settings, read: list[Path]) -> Iterator[Problem]:
    places = settings.places
    usual = places.home / ".config" / "opencode"
    folders = (
        places.home / ".opencode",
        usual,
        opencode_config(places),
        worktree_of(places) / ".opencode",
        worktree_of(places),
        places.cwd / ".opencode",
        places.cwd,
    )
    paths = (folder / f"{PLUGIN_NAME}{end}" for folder in folders for end in (".json", ".jsonc"))
    for path in dict.fromkeys(paths):
        if not path.is_file() or any(path.samefile(other) for other in read):
            continue
        if places.environ.get(PREFIX + "SKIP_SIDECAR") == "true":
            yield Problem(f"{path}: is ignored, as {PREFIX}SKIP_SIDECAR is set.", "Unset that.")
        elif places.checkout is None and path == places.cwd / ".opencode" / f"{PLUGIN_NAME}.json":
            cause = "is ignored: the plugin reads a project's settings only in a git repository."
            remedy = f"Run `git init` here, or move its settings to {usual / PLUGIN_NAME}.json."
            yield Problem(f"{path}: {cause}", remedy)
        else:
            remedy = f"Move its settings to {usual / PLUGIN_NAME}.json."
            yield Problem(f"{path}: is ignored: the plugin does not look there.", remedy)


def _unknown(settings: Settings, path: Path, keys: list[str]) -> Iterator[Problem]:
    known = [*(each.key for each in settings.agent_effective), *_ALSO_READ, *_WITHOUT_EFFECT]
    strange = [k for k in keys if not any(k == each or k.startswith(f"{each}.") for each in known)]
    if any(key.startswith("memory.") for key in strange):
        yield Problem(
            f'{path}: the plugin ignores what is under "memory".', "Move it to the top level."
        )
    for key in (key for key in strange[:20] if not key.startswith("memory.")):
        nested = [
            each for each in known if each == key.replace("/", ".") or each.endswith(f".{key}")
        ]
        close = nested or get_close_matches(key, known, n=1)
        remedy = f"Did you mean {close[0]}, as nested objects?" if close else "Remove it."
        yield Problem(f"{path}: the plugin ignores the key {one_line(key, 60)}.", remedy)


def _keys(values: dict[str, Any], prefix: str = "", depth: int = 3) -> Iterator[str]:
    """Nested keys joined by dots. A dot within one key is shown as a slash, to tell them apart."""
    for key, value in values.items():
        name = prefix + key.replace(".", "/")
        if isinstance(value, dict) and depth > 1:
            yield from _keys(value, f"{name}.", depth - 1)
        else:
            yield name


SETTINGS_FILES = Check("settings-files", "Settings files", 30, _run, needs_store=False)

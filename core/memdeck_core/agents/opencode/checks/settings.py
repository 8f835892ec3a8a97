"""Checks of the plugin's settings: whether it reads them, and whether others would do better."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from memdeck_core.adapter.checks import CheckResult, Todo
from memdeck_core.agents.opencode.changing import RESTART, SETTINGS_ACTION
from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    PREFIX,
    opencode_config,
    read_sidecar,
    sidecar_paths,
    worktree_of,
)
from memdeck_core.agents.opencode.ranking.overrides import RANKING_OPTIONS
from memdeck_core.config.settings import Settings
from memdeck_core.deck import Deck
from memdeck_core.journal.file_plans import FileRequest, RemoveKey, SetKey, plan_file_edits
from memdeck_core.journal.outside_files import read_json_file
from memdeck_core.journal.plan import Plan
from memdeck_core.progress import Progress
from memdeck_core.replay.estimate import estimate_ranking
from memdeck_core.replay.trials import no_turns_error, score_lines
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import as_object

_KEYS_ONLY_THE_PLUGIN_READS = (
    "$schema",
    "globalDetectionThreshold",
    "embedding.apiKey",
    "dedup.candidateLimit",
    "injection.codeSummarization",
)
_KEYS_WITHOUT_EFFECT = {
    "injection.maxMemories": f"Set {PREFIX}INJECTION_<TASK>_MAX_MEMORIES instead.",
    "injection.budgetTokens": f"Set {PREFIX}INJECTION_<TASK>_BUDGET_TOKENS instead.",
    "injection.maxCharsPerMemory": "Use injection.summarization instead.",
}
_MAX_UNKNOWN_KEYS = 20


def check_settings_files(deck: Deck, progress: Progress) -> CheckResult:
    """Look for settings that someone wrote and the plugin ignores. It never says so itself."""
    settings = deck.settings
    files = [path for path in sidecar_paths(settings.places) if path.is_file()]
    problems = [Todo(notice.cause, notice.remedy) for notice in settings.notices]
    problems.extend(_misplaced_files(settings, files))
    lines = ["The plugin has no settings file."]
    if files:
        lines = [f"The plugin reads {', '.join(map(str, files))}."]
    for path in files:
        layer = read_sidecar(path, [])
        keys = list(_dotted_keys(layer.values)) if layer else []
        problems.extend(_unknown_keys(settings, path, keys))
        for key in keys:
            if key in _KEYS_WITHOUT_EFFECT:
                lines.append(f"{key} in {path} has no effect. {_KEYS_WITHOUT_EFFECT[key]}")
    named = [replace(each, headline="The plugin ignores a setting") for each in problems]
    return CheckResult("\n".join(lines), named)


def check_ranking(deck: Deck, progress: Progress) -> CheckResult:
    """Replay recent turns, to see whether other settings would give more right memories."""
    estimate = estimate_ranking(deck, progress=progress, may_send=True)
    if estimate is None or not estimate.turns:
        error = no_turns_error(deck)
        return CheckResult.unchecked(error.cause, error.remedy)
    if estimate.problem and not estimate.judged:
        cause = "Turns cannot be replayed without the embedder."
        return CheckResult.unchecked(cause, estimate.problem)
    if not estimate.judged:
        return CheckResult.unchecked("No recent turn had a memory close to its question.")
    trials = [trial.to_json() for trial in estimate.trials]
    data = {"trials": trials, "recommended": dict(estimate.best_settings)}
    if estimate.todo:
        return CheckResult.of(estimate.todo, data)
    lines = [estimate.summary, "No setting tried does clearly better."]
    return CheckResult("\n".join([*lines, *score_lines(estimate.trials)]), data=data)


def _misplaced_files(settings: Settings, files_read: list[Path]) -> Iterator[Todo]:
    """Yield a problem for each file that has the plugin's name and is not read by it."""
    places = settings.places
    usual_folder = places.home / ".config" / "opencode"
    usual_file = usual_folder / f"{PLUGIN_NAME}.json"
    project_file = places.cwd / ".opencode" / f"{PLUGIN_NAME}.json"
    folders = (
        places.home / ".opencode",
        usual_folder,
        opencode_config(places),
        worktree_of(places) / ".opencode",
        worktree_of(places),
        places.cwd / ".opencode",
        places.cwd,
    )
    paths = (folder / f"{PLUGIN_NAME}{end}" for folder in folders for end in (".json", ".jsonc"))
    for path in dict.fromkeys(paths):
        if not path.is_file() or any(path.samefile(other) for other in files_read):
            continue
        if places.environ.get(PREFIX + "SKIP_SIDECAR") == "true":
            yield Todo(f"{path}: is ignored, as {PREFIX}SKIP_SIDECAR is set.", "Unset that.")
        elif places.checkout is None and path == project_file:
            yield Todo(
                f"{path}: is ignored: the plugin reads a project's settings only in a git "
                "repository.",
                f"Run `git init` here, or move its settings to {usual_file}.",
            )
        else:
            cause = f"{path}: is ignored: the plugin does not look there."
            yield Todo(cause, f"Move its settings to {usual_file}.")


def _unknown_keys(settings: Settings, path: Path, keys: list[str]) -> Iterator[Todo]:
    """Yield a problem for each key that the plugin ignores, with a guess at what was meant."""
    known = [setting.key for setting in settings.agent_effective]
    known += [*_KEYS_ONLY_THE_PLUGIN_READS, *_KEYS_WITHOUT_EFFECT]
    known_sections = tuple(f"{key}." for key in known)
    unknown = [key for key in keys if key not in known and not key.startswith(known_sections)]
    if any(key.startswith("memory.") for key in unknown):
        cause = f'{path}: the plugin ignores what is under "memory".'
        yield Todo(cause, "Move it to the top level.")
    for key in unknown[:_MAX_UNKNOWN_KEYS]:
        if key.startswith("memory."):
            continue
        nested = key.replace("/", ".")
        guesses = [each for each in known if each == nested or each.endswith(f".{key}")]
        guesses = guesses or get_close_matches(key, known, n=1)
        remedy = f"Did you mean {guesses[0]}, as nested objects?" if guesses else "Remove it."
        problem = Todo(f"{path}: the plugin ignores the key {one_line(key, 60)}.", remedy)
        if guesses and guesses[0] in RANKING_OPTIONS and guesses[0] not in keys:
            fix = partial(_plan_respelling, path, key, guesses[0])
            problem = replace(problem, fix=fix, fix_title=f"Spell it {guesses[0]}")
        yield problem


def _plan_respelling(path: Path, key: str, meant: str, deck: Deck, progress: Progress) -> Plan:
    """Plan to move a value from a key that the plugin ignores to the one that was meant."""
    names = tuple(name.replace("/", ".") for name in key.split("."))
    value: Any = read_json_file(path)
    for name in names:
        value = as_object(value).get(name)
    requests: list[FileRequest] = []
    if value is not None:
        requests = [RemoveKey(path, names), SetKey(path, tuple(meant.split(".")), value)]
    return plan_file_edits(SETTINGS_ACTION, f"Correct the key {meant}", requests, notes=[RESTART])


def _dotted_keys(values: Mapping[str, Any], prefix: str = "", depth: int = 3) -> Iterator[str]:
    """Yield nested keys joined by dots. A dot within one key becomes a slash, to tell it apart."""
    for key, value in values.items():
        name = prefix + key.replace(".", "/")
        if isinstance(value, dict) and depth > 1:
            yield from _dotted_keys(value, f"{name}.", depth - 1)
        else:
            yield name

"""Changing the plugin's settings, each in the file that decides it."""

import json
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from memdeck_core.adapter.checks import Todo
from memdeck_core.adapter.ranking import Overrides, settings_words
from memdeck_core.agents.opencode.crash_risk import CRASH, has_large_search, scope_sizes
from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    PREFIX,
    read_sidecar,
    sidecar_paths,
    worktree_of,
)
from memdeck_core.agents.opencode.ranking.overrides import RANKING_OPTIONS
from memdeck_core.agents.opencode.settings import (
    PluginInjection,
    PluginOllama,
    PluginOpenAI,
    PluginRetrieval,
    PluginSettings,
    load_plugin_settings,
    plugin_settings,
)
from memdeck_core.config.options import Option, options_of
from memdeck_core.config.places import Places
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, Problem, RefusedError
from memdeck_core.journal.file_plans import FileRequest, SetKey, plan_file_edits
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.scopes.catalog import list_scopes

SETTINGS_ACTION = "settings"
RESTART = "Restart OpenCode afterwards: the plugin reads its settings only when it starts."
NO_CRASH: Overrides = {"retrieval.feedbackWeight": 0}
"""With this, the plugin does not make the query that crashes it on a large scope."""


def plan_settings(deck: Deck, values: Overrides, title: str = "") -> Plan:
    """Plan to give the plugin these settings in every project, or raise if no file can."""
    words = settings_words(values)
    can_try = values.keys() <= RANKING_OPTIONS.keys()
    return plan_file_edits(
        SETTINGS_ACTION,
        title or f"Set {', '.join(words)}",
        setting_edits(deck, values),
        notes=[RESTART, *_caveats(deck, values)],
        command=shell_command("try-settings", *words, "--apply") if can_try else "",
        data={"settings": dict(values)},
    )


def with_settings_fix(problem: Todo, values: Overrides, title: str) -> Todo:
    """Return the problem with a fix that gives the plugin these settings."""
    return replace(problem, fix=lambda deck, _: plan_settings(deck, values, title), fix_title=title)


def setting_edits(deck: Deck, values: Overrides) -> list[FileRequest]:
    """Return the edits that put the settings into effect here, and in each known project."""
    options = _options(deck)
    edits: list[FileRequest] = []
    for places in _places_of_projects(deck):
        in_effect = {each.key: each.value for each in load_plugin_settings(places).effective}
        for key, value in values.items():
            if key not in options:
                raise BadInputError(f"The plugin has no setting {key}.", "Check its spelling.")
            if in_effect.get(key) != value:
                _require_no_variable(places, options[key], value)
                plain = int(value) if isinstance(value, float) and value.is_integer() else value
                edits.append(SetKey(_deciding_file(places, key), tuple(key.split(".")), plain))
    return edits


def safe_settings(deck: Deck) -> Overrides:
    """Return the settings without which the plugin would crash on this store, or prune it."""
    sizes = scope_sizes(deck)
    values = dict(NO_CRASH) if has_large_search(deck) else {}
    largest = max(sizes.values(), default=0)
    if largest >= plugin_settings(deck.settings).max_entries_per_scope:
        values |= roomy_cap(largest)
    return values


def roomy_cap(size: int) -> Overrides:
    """Return a cap under which a scope of this size can double before the plugin prunes it."""
    return {"maxEntriesPerScope": 1000 * math.ceil(2 * size / 1000)}


def _options(deck: Deck) -> Mapping[str, Option]:
    is_openai = deck.settings.agent.embedding.provider == "openai"
    service = PluginOpenAI if is_openai else PluginOllama
    sections = (PluginSettings, PluginRetrieval, PluginInjection, service)
    return {option.key: option for section in sections for _, option in options_of(section)}


def _places_of_projects(deck: Deck) -> list[Places]:
    """Return this folder, and those of the store's projects. Each can have its own settings."""
    here = deck.settings.places
    folders = [Path(info.directory) for info in list_scopes(deck) if info.directory]
    return [here, *(Places(here.environ, folder) for folder in folders if folder.is_dir())]


def _require_no_variable(places: Places, option: Option, value: object) -> None:
    for name in (PREFIX + variable for variable in option.variables):
        if name in places.environ:
            raise RefusedError(
                f"{name} is set, and it beats every file, so no file can change {option.key}.",
                f"Where OpenCode is started, unset it or set it to {json.dumps(value)}.",
            )


def _deciding_file(places: Places, key: str) -> Path:
    """Return the strongest file that has the key, or else the one that all projects read."""
    paths = sidecar_paths(places)
    if not paths:
        cause = f"{PREFIX}SKIP_SIDECAR is set, so the plugin reads no settings file."
        raise RefusedError(cause, "Unset it where OpenCode is started.")
    usual = places.home / ".config" / "opencode" / f"{PLUGIN_NAME}.json"
    of_project = worktree_of(places) / ".opencode" / f"{PLUGIN_NAME}.json"
    shared = [path for path in paths if path != of_project and path.exists()]
    having_key = [path for path in paths if _has_key(path, key)]
    path = [usual, *shared, *having_key][-1]
    faults: list[Problem] = []
    read_sidecar(path, faults)
    if faults:
        raise RefusedError(f"{faults[0].cause} So nothing was changed.", faults[0].remedy)
    return path


def _has_key(path: Path, key: str) -> bool:
    layer = read_sidecar(path, [])
    return layer is not None and layer.lookup(key) is not None


def _caveats(deck: Deck, values: Overrides) -> Iterator[str]:
    if values.get("retrieval.feedbackWeight") and has_large_search(deck):
        yield f"A search of this store covers too many rows for a feedbackWeight above 0. {CRASH}"
    places = deck.settings.places
    store = load_plugin_settings(places).store
    if "://" not in store:
        store = str(places.expand(store).resolve())
    if store.rstrip("/") != deck.settings.store:
        yield f"On this machine the plugin uses the store at {store}, not the one that is open."

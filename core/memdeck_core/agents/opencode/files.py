"""The files in which the plugin is listed and configured, weakest first."""

import json
import os
from pathlib import Path

from memdeck_core.config.files import MAX_BYTES, read_layer
from memdeck_core.config.options import Layer
from memdeck_core.config.places import Places
from memdeck_core.errors import Problem
from memdeck_core.text.jsontext import without_extras

PLUGIN_NAME = "lancedb-opencode-pro"
PREFIX = "LANCEDB_OPENCODE_PRO_"

_CONFIG_NAMES = ("opencode.json", "opencode.jsonc")
_INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts")


def worktree_of(places: Places) -> Path:
    """Return the folder that OpenCode gives the plugin as the project. Outside git it is `/`."""
    return places.checkout or Path("/")


def opencode_config(places: Places) -> Path:
    """Return the folder of OpenCode's user-level settings."""
    parent = places.folder_in("XDG_CONFIG_HOME") or places.home / ".config"
    return parent / "opencode"


def opencode_data(places: Places) -> Path:
    """Return the folder in which OpenCode usually keeps its conversations."""
    parent = places.folder_in("XDG_DATA_HOME") or places.home / ".local" / "share"
    return parent / "opencode"


def opencode_configs(places: Places, notices: list[Problem]) -> list[Layer]:
    """Read every config that OpenCode would read in this folder. `notices` gets the faults."""
    layers = [read_layer(path, notices) for path in opencode_config_paths(places)]
    layers.append(_inline_config(places))
    return [layer for layer in layers if layer]


def opencode_config_paths(places: Places) -> list[Path]:
    """Return the paths of OpenCode's config files, whether they exist or not."""
    paths = [opencode_config(places) / "config.json"]
    for folder in (*_config_folders(places), *_project_folders(places)):
        paths += [folder / name for name in _CONFIG_NAMES]
    named = places.environ.get("OPENCODE_CONFIG")
    if named:
        paths.append(places.expand(named))
    return list(dict.fromkeys(paths))


def lists_plugin(places: Places, config: Layer) -> bool:
    """Return whether the config's `plugin` list has the plugin, by name or by path."""
    entries = config.lookup("plugin")
    if PLUGIN_NAME in str(entries):
        return True
    if not isinstance(entries, list):
        return False
    beside_config = Places(places.environ, places.expand(config.origin).parent)
    for entry in entries:
        name = entry[0] if isinstance(entry, list) and entry else entry  # It may have options.
        is_path = isinstance(name, str) and name.startswith(("file://", "/", ".", "~"))
        if is_path and _is_plugin(beside_config.expand(name.removeprefix("file://"))):
            return True
    return False


def plugin_scripts(places: Places) -> list[Path]:
    """Return the entries of OpenCode's plugin folders that load the plugin."""
    return [
        path
        for folder in _config_folders(places)
        for name in ("plugin", "plugins")
        for path in sorted(folder.glob(f"{name}/*"))
        if _is_plugin(path)
    ]


def sidecar_paths(places: Places) -> list[Path]:
    """The plugin's own settings files, whether they exist or not."""
    if places.environ.get(PREFIX + "SKIP_SIDECAR") == "true":
        return []
    home, worktree = places.home, worktree_of(places)
    folders = (home / ".opencode", home / ".config" / "opencode", worktree / ".opencode")
    paths = list(dict.fromkeys(folder / f"{PLUGIN_NAME}.json" for folder in folders))
    if named := places.environ.get(PREFIX + "CONFIG_PATH", "").strip():
        paths.append(places.expand(named))
    return paths


def _inline_config(places: Places) -> Layer | None:
    """Return the config that OpenCode is given in a variable, if it is a JSON object."""
    try:
        values = json.loads(without_extras(places.environ.get(_INLINE_CONFIG, "")))
    except (ValueError, RecursionError):
        return None
    return Layer(_INLINE_CONFIG, values) if isinstance(values, dict) else None


def _project_folders(places: Places) -> list[Path]:
    """Return the folders from the worktree down to the working directory."""
    upwards = (places.cwd, *places.cwd.parents)
    return [folder for folder in reversed(upwards) if folder.is_relative_to(worktree_of(places))]


def _config_folders(places: Places) -> list[Path]:
    """Return the folders in which OpenCode looks for both a config and plugins."""
    folders = [opencode_config(places), places.home / ".opencode"]
    folders += [folder / ".opencode" for folder in _project_folders(places)]
    named = places.environ.get("OPENCODE_CONFIG_DIR")
    if named:
        folders.append(places.expand(named))
    return list(dict.fromkeys(folders))


def _is_plugin(path: Path) -> bool:
    """Return whether the path is the plugin's package or script, or a script that imports it."""
    try:
        target = Path(os.path.realpath(path))
        if PLUGIN_NAME in path.name or PLUGIN_NAME in target.parts:
            return True
        script = target / "package.json" if target.is_dir() else target
        if not script.is_file() or script.suffix not in (*_SCRIPT_SUFFIXES, ".json"):
            return False
        with script.open("rb") as file:
            return PLUGIN_NAME.encode() in file.read(MAX_BYTES)
    except (OSError, ValueError):
        return False

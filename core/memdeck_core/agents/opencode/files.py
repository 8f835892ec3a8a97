"""OpenCode's folders and files, and the scope that the plugin derives from a project's folder.

Lists of settings files are given weakest first.
"""

import hashlib
import json
import os
import subprocess
from pathlib import Path
from typing import Any, NoReturn

from memdeck_core.config.options import MAX_FILE_BYTES, Layer, read_layer, read_settings_bytes
from memdeck_core.config.places import Places
from memdeck_core.errors import BadInputError, Problem
from memdeck_core.text.decoding import decode
from memdeck_core.text.jsontext import without_extras

PLUGIN_NAME = "lancedb-opencode-pro"
PREFIX = "LANCEDB_OPENCODE_PRO_"
"""The plugin's environment variables begin with this."""

_CONFIG_NAMES = ("opencode.json", "opencode.jsonc")
_INLINE_CONFIG = "OPENCODE_CONFIG_CONTENT"
_SCRIPT_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts")
_SAVE_AS_UTF_8 = "Save it as UTF-8 without a byte-order mark."


# Projects and their scopes


def worktree_of(places: Places) -> Path:
    """Return the folder that OpenCode gives the plugin as the project. Outside git it is `/`."""
    return places.checkout or Path("/")


def scope_of_folder(folder: Path) -> str:
    """Return a project's scope, which follows from its remote if it has one."""
    url = origin_url(folder)
    return remote_scope(url) if url else local_scope(folder)


def remote_scope(url: str) -> str:
    """Return the scope of a checkout whose remote `origin` has this URL."""
    return f"project:{_digest(url.strip())}"


def local_scope(folder: str | Path) -> str:
    """Return the scope of a project that has no remote."""
    return f"project:local:{_digest(str(folder))}"


def origin_url(folder: Path) -> str | None:
    """Return `remote.origin.url` as git gives it, or None without that remote or git."""
    command = ["git", "-C", str(folder), "config", "--get", "remote.origin.url"]
    try:
        git = subprocess.run(command, capture_output=True, timeout=5, check=False)
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return None
    return git.stdout.decode(errors="replace").strip() or None


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


# OpenCode's own files


def opencode_config(places: Places) -> Path:
    """Return the folder of OpenCode's user-level settings."""
    parent = places.folder_in("XDG_CONFIG_HOME") or places.home / ".config"
    return parent / "opencode"


def own_plugin_file(places: Places) -> Path:
    """Return the path at which `memdeck connect` installs memdeck's own plugin."""
    return opencode_config(places) / "plugins" / "memdeck.js"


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
    paths = []
    for folder in _config_folders(places):
        paths += sorted(folder.glob("plugin/*"))
        paths += sorted(folder.glob("plugins/*"))
    return [path for path in paths if path != own_plugin_file(places) and _is_plugin(path)]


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
    worktree = worktree_of(places)
    return [folder for folder in reversed(upwards) if folder.is_relative_to(worktree)]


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
            return PLUGIN_NAME.encode() in file.read(MAX_FILE_BYTES)
    except (OSError, ValueError):
        return False


# The plugin's own files, which it calls sidecars


def sidecar_paths(places: Places) -> list[Path]:
    """Return the paths of the plugin's settings files, whether they exist or not."""
    if places.environ.get(PREFIX + "SKIP_SIDECAR") == "true":
        return []
    folders = (
        places.home / ".opencode",
        places.home / ".config" / "opencode",
        worktree_of(places) / ".opencode",
    )
    paths = list(dict.fromkeys(folder / f"{PLUGIN_NAME}.json" for folder in folders))
    named = places.folder_in(PREFIX + "CONFIG_PATH")
    if named:
        paths.append(named)
    return paths


def read_sidecar(path: Path, notices: list[Problem]) -> Layer | None:
    """Read one of the plugin's settings files, and add to `notices` whatever the plugin misses.

    The plugin takes strict JSON in plain UTF-8, and silently ignores any other file. One that is
    only encoded another way is unambiguous, so memdeck reads it all the same.
    """
    raw = read_settings_bytes(path, notices)
    if raw is None:
        return None
    text_for_plugin = raw.decode(errors="replace")
    try:
        values = _parse_strictly(text_for_plugin)
    except (ValueError, RecursionError):
        return _read_ignored_sidecar(path, raw, notices)
    if "\N{REPLACEMENT CHARACTER}" in text_for_plugin:
        cause = "is not in UTF-8 (perhaps in Windows ANSI), so its accented letters are misread."
        notices.append(Problem(f"{path}: {cause}", _SAVE_AS_UTF_8))
    return Layer(str(path), values)


def _read_ignored_sidecar(path: Path, raw: bytes, notices: list[Problem]) -> Layer | None:
    """Say why the plugin ignores a file, and return its settings if only the encoding is wrong."""
    try:
        values = _parse_strictly(decode(raw, "it").text)
    except (BadInputError, ValueError, RecursionError) as error:
        cause = f"is not a valid JSON object ({error}), so the plugin and memdeck ignore it."
        remedy = "Correct it; comments and trailing commas are not JSON."
        notices.append(Problem(f"{path}: {cause}", remedy))
        return None
    cause = "has a byte-order mark or is not UTF-8: memdeck reads it, but the plugin ignores it."
    notices.append(Problem(f"{path}: {cause}", _SAVE_AS_UTF_8))
    return Layer(str(path), values)


def _parse_strictly(text: str) -> dict[str, Any]:
    """Parse a JSON object as JavaScript does. Unlike Python, it has no NaN or Infinity in JSON."""

    def reject(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    values = json.loads(text, parse_constant=reject)
    if not isinstance(values, dict):
        raise ValueError("its top level is not an object")
    return values

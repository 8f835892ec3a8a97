"""Noticing a running plugin. The plugin holds no lock and no open file, so this is only a hint.

One OpenCode process serves any number of projects, and each may name a store of its own. So a
folder can show that a process uses a store, but never that it does not.
"""

import os
import re
import sys
import time
from pathlib import Path

import psutil

from memdeck_core.adapter.agent import AgentProcess
from memdeck_core.agents.opencode.files import PLUGIN_NAME, PREFIX, worktree_of
from memdeck_core.agents.opencode.settings import load_plugin_settings
from memdeck_core.agents.opencode.switch import replaced_at
from memdeck_core.config.agent import Installation
from memdeck_core.config.places import Places
from memdeck_core.config.sections import DetectionSettings
from memdeck_core.config.settings import Settings

_NATIVE_MODULE = re.compile(rb"lancedb[^/\\\n]*\.node")
_PUNCTUATION = re.compile("[\"'=]")
_INSPECTION_ERRORS = (psutil.Error, OSError, ValueError)
_RUNTIMES = ("node", "bun")
_FOLDER_VARIABLES = ("PWD", "OLDPWD", "INIT_CWD")


def running_plugins(settings: Settings) -> list[AgentProcess]:
    """Return the processes in which the plugin may be using this store, or may start to.

    OpenCode counts from its start, because the plugin loads LanceDB only at its first turn.
    """
    ignore_list = settings.own(DetectionSettings).ignore_processes
    ignored = {name.strip() for name in ignore_list.split(",")}
    processes = []
    for pid in psutil.pids():
        try:
            process = psutil.Process(pid)
            name = process.name()
            is_opencode = _is_opencode(process)
            is_candidate = is_opencode or _has_client_loaded(process)
        except _INSPECTION_ERRORS:
            continue
        if not is_candidate or str(pid) in ignored or name in ignored:
            continue
        if is_opencode and _runs_without_plugin(process):
            continue
        if _may_use(process, settings, is_opencode=is_opencode):
            processes.append(AgentProcess(pid, name))
    return processes


def _is_opencode(process: psutil.Process) -> bool:
    """Return whether the program, or the script that a JavaScript runtime runs, is OpenCode."""
    if "opencode" in process.name().lower():
        return True
    programs = [Path(word).stem.lower() for word in process.cmdline()[:2]]
    if programs and programs[0] in _RUNTIMES:
        return "opencode" in programs
    return "opencode" in programs[:1]


def _has_client_loaded(process: psutil.Process) -> bool:
    """Return whether LanceDB's Node module is loaded, which only Linux shows."""
    if not psutil.LINUX:
        return False
    # psutil would read smaps, which makes the kernel walk every page of every process.
    return bool(_NATIVE_MODULE.search(Path(f"/proc/{process.pid}/maps").read_bytes()))


def _runs_without_plugin(process: psutil.Process) -> bool:
    """Return whether an OpenCode was started after memdeck had taken the plugin's place."""
    try:
        replaced = replaced_at(Places(process.environ(), Path(process.cwd())))
        if replaced is None or _has_client_loaded(process):
            return False
        started = process.create_time()
    except _INSPECTION_ERRORS:
        return False
    if sys.platform == "linux":  # psutil counts from a boot time that is cut to whole seconds.
        started += time.time() - time.clock_gettime(time.CLOCK_BOOTTIME) - psutil.boot_time()
    return started > replaced


def _may_use(process: psutil.Process, settings: Settings, *, is_opencode: bool) -> bool:
    """Return whether the process may use the store. One that cannot be inspected may."""
    try:
        places = Places(process.environ(), Path(process.cwd()))
        arguments = process.cmdline()
        if not arguments:  # It is in the middle of exiting.
            return False
        plugin = load_plugin_settings(places)
        if _resolved(places, plugin.store) == settings.store:
            return True
        named = _stores_named(places, arguments)
        if settings.store in (*named, str(places.cwd)):
            return True
        if _has_fixed_store(places, plugin):
            return False
        if is_opencode:
            return _could_name_store(places, settings)
        return not named
    except psutil.NoSuchProcess:
        return False
    except _INSPECTION_ERRORS:
        return True


def _has_fixed_store(places: Places, plugin: Installation) -> bool:
    """Return whether the environment gives every project one store, whatever its settings say."""
    path = plugin.store
    if not _is_same_everywhere(path):
        return False
    if places.environ.get(PREFIX + "SKIP_SIDECAR") == "true":
        return True
    origin = plugin.store_origin
    named_file = places.environ.get(PREFIX + "CONFIG_PATH", "").strip()
    if _is_same_everywhere(named_file) and origin == str(places.expand(named_file)):
        return True
    return origin == PREFIX + "DB_PATH"


def _is_same_everywhere(path: str) -> bool:
    """Return whether a path means the same whatever the working directory."""
    return path.startswith("~/") or "://" in path or Path(path).is_absolute()


def _could_name_store(process_places: Places, settings: Settings) -> bool:
    """Return whether a project of this OpenCode could name the store.

    Any can, if OpenCode has the operator's home folder. With another home it is a separate
    installation, which counts if the store is in that home or belongs to a project.
    """
    home = process_places.home.resolve()
    store = Path(settings.store)
    if home == settings.places.home.resolve() or store.is_relative_to(home):
        return True
    folders = {worktree_of(settings.places), *store.parents}
    projects = [
        Places(process_places.environ, folder)
        for folder in folders
        if (folder / ".opencode" / f"{PLUGIN_NAME}.json").is_file()
    ]
    return any(
        _resolved(project, load_plugin_settings(project).store) == settings.store
        for project in projects
    )


def _stores_named(places: Places, arguments: list[str]) -> set[str]:
    """Return the stores that arguments or variables name, apart from the working directory."""
    words = set(arguments)
    for argument in arguments:
        words.update(_PUNCTUATION.split(argument))
    words.update(value for name, value in places.environ.items() if name not in _FOLDER_VARIABLES)
    stores = {_resolved(places, word) for word in words if _is_store(places, word)}
    return stores - {str(places.cwd)}


def _resolved(places: Places, location: str) -> str:
    """Spell a store's location as `Settings.store` does."""
    location = location.removeprefix("file://")
    return location.rstrip("/") if "://" in location else str(places.expand(location).resolve())


def _is_store(places: Places, word: str) -> bool:
    return os.path.isdir(places.expand(word) / "memories.lance")  # noqa: PTH112  (never raises)

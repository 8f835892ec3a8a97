"""Noticing a running plugin. It holds no lock and no open file, so this is only a hint."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from memdeck_core.config.places import Places
from memdeck_core.config.plugin_files import PREFIX
from memdeck_core.config.plugin_sources import load_plugin_settings
from memdeck_core.config.sections.detection import Detection
from memdeck_core.config.settings import Settings

_NATIVE_MODULE = re.compile(rb"lancedb[^/\\\n]*\.node")
_PUNCTUATION = re.compile("[\"'=]")
_UNKNOWABLE = (psutil.Error, OSError, ValueError)


@dataclass(frozen=True)
class PluginProcess:
    pid: int
    name: str

    def __str__(self) -> str:
        return f"{self.name}, process {self.pid}"


def running_plugins(settings: Settings) -> list[PluginProcess]:
    """Processes with the plugin's LanceDB client loaded, bar those shown to use another store."""
    ignored = {name.strip() for name in settings.own(Detection).ignore_processes.split(",")}
    found = []
    for pid in psutil.pids():
        with suppress(*_UNKNOWABLE):
            process = psutil.Process(pid)
            if (
                _has_client_loaded(process)
                and ignored.isdisjoint((str(pid), process.name()))
                and _may_use(process, settings.store)
            ):
                found.append(PluginProcess(pid, process.name()))
    return found


def _is_opencode(process: psutil.Process) -> bool:
    return "opencode" in process.name().lower()


def _has_client_loaded(process: psutil.Process) -> bool:
    if psutil.LINUX:
        # psutil would read smaps, which makes the kernel walk every page of every process.
        return bool(_NATIVE_MODULE.search(Path(f"/proc/{process.pid}/maps").read_bytes()))
    return _is_opencode(process)


def _may_use(process: psutil.Process, store: str) -> bool:
    try:
        places, arguments = Places(process.environ(), Path(process.cwd())), process.cmdline()
    except psutil.AccessDenied:
        return True
    if not arguments:  # It is in the middle of exiting.
        return False
    configured = load_plugin_settings(places).settings.db_path
    if store in (configured, str(places.expand(configured).resolve())):
        return True
    pieces = (piece for argument in arguments for piece in _PUNCTUATION.split(argument))
    words = {".", *arguments, *pieces, *places.environ.values()}
    named = {str(places.expand(word).resolve()) for word in words if _is_store(places, word)}
    if named:
        return store in named
    return not (_is_opencode(process) or PREFIX + "DB_PATH" in places.environ)


def _is_store(places: Places, word: str) -> bool:
    return os.path.isdir(places.expand(word) / "memories.lance")  # noqa: PTH112  (never raises)

"""Working out which project each folder under `projects` belongs to.

Such a folder's name, its key, is the project's path with every sign turned into a dash, so it
cannot be read back. The path comes from the transcripts, which are kept for only 30 days, or else
from a search of the disk for a folder that has the key.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from memdeck_core.agents.claude_code.folders import LONGEST_KEY, project_key
from memdeck_core.agents.claude_code.records import read_session
from memdeck_core.scopes.names import is_folder

_HOME = re.compile(r"/(?:home|Users)/[^/]+|/root(?=/|$)")
_KEY_OF_A_PATH = re.compile(r"-|[A-Za-z]--")


@dataclass(frozen=True)
class ClaudeProject:
    """A project for which Claude Code keeps memories or transcripts."""

    path: str
    """Where Claude Code knew it. For a project that is gone, the last part may be a guess."""
    folder: Path | None
    """Where it is now, or None if it is gone. This is not `path` if the home folder has moved."""


def is_key_of_a_path(key: str) -> bool:
    """Return whether a key was made from a path. A variable can put any name in its place."""
    return bool(_KEY_OF_A_PATH.match(key))


class _Place(NamedTuple):
    """A file or folder, with the path that it is taken to have and the key of that path."""

    key: str
    path: str
    folder: Path


_Lister = Callable[[_Place], list[_Place]]


def find_projects(key_folders: Iterable[Path], home: Path) -> dict[str, ClaudeProject]:
    """Return, by its key, the project of each of these folders that is named after a path."""
    folders = [folder for folder in key_folders if is_key_of_a_path(folder.name)]
    recorded: dict[str, str] = {}
    for directory in filter(None, map(_recorded_directory, folders)):
        for path in map(str, (Path(directory), *Path(directory).parents)):
            recorded.setdefault(project_key(path), path)
    homes = {match[0] for match in map(_HOME.match, recorded.values()) if match}
    former_homes = sorted(path for path in homes if not is_folder(path))

    list_folder = cache(_list_folder)  # Most projects lie in the same few folders.
    projects = {}
    for key in (folder.name for folder in folders):
        project = _locate(key, recorded, former_homes, home, list_folder)
        if project:
            projects[key] = project
    return projects


def _recorded_directory(key_folder: Path) -> str | None:
    """Return the folder in which the sessions under this key were started."""
    for path in key_folder.glob("*.jsonl"):
        with suppress(OSError):
            session = read_session(path)
            if session and project_key(session.directory) == key_folder.name:
                return session.directory
    return None


def _locate(
    key: str, recorded: dict[str, str], former_homes: list[str], home: Path, list_folder: _Lister
) -> ClaudeProject | None:
    if key in recorded and is_folder(recorded[key]):
        return ClaudeProject(recorded[key], Path(recorded[key]))
    nearest = dict(recorded)
    root = f"{key[0]}:\\" if key[0] != "-" else "/"
    starts = [(root, Path(root)), *((former, home) for former in former_homes)]
    for path, folder in starts:
        for place in _folders_towards(key, _Place(project_key(path), path, folder), list_folder):
            if place.key == key:
                return ClaudeProject(place.path, place.folder)
            nearest.setdefault(place.key, place.path)
    if key in recorded:
        return ClaudeProject(recorded[key], None)
    if len(key) > LONGEST_KEY:
        return None
    parent_key = max((each for each in nearest if _leads_to(each, key)), key=len, default="")
    name = key.removeprefix(parent_key).lstrip("-")
    return ClaudeProject(str(Path(nearest.get(parent_key, root), name)), None)


def _folders_towards(key: str, place: _Place, list_folder: _Lister) -> Iterator[_Place]:
    """Yield the folders, from this one down, whose key begins the given one."""
    if not _leads_to(place.key, key) or not is_folder(place.folder):
        return
    yield place
    for entry in list_folder(place):
        yield from _folders_towards(key, entry, list_folder)


def _list_folder(place: _Place) -> list[_Place]:
    entries = []
    with suppress(OSError):
        for entry in sorted(place.folder.iterdir()):
            path = str(Path(place.path, entry.name))
            entries.append(_Place(project_key(path), path, entry))
    return entries


def _leads_to(start: str, key: str) -> bool:
    return start == key or key.startswith(start if start.endswith("-") else f"{start}-")

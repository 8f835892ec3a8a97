"""Giving every scope a short name that no other has."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PureWindowsPath

from memdeck_core.config.agent import GLOBAL

_OUTSIDE_A_REPOSITORY = "no-repository"


def unique_names(
    scopes: Sequence[str], folders: Mapping[str, str], given: Mapping[str, str]
) -> dict[str, str]:
    """A name for each scope. Of two that share a folder, the earlier gets the plain one."""
    names: dict[str, str] = {}
    taken = {GLOBAL, *(scope.casefold() for scope in scopes)}
    endings = Counter(e.casefold() for folder in set(folders.values()) for e in _endings(folder))

    def claim(scope: str, *candidates: str) -> None:
        names[scope] = next((name for name in candidates if name.casefold() not in taken), scope)
        taken.add(names[scope].casefold())

    for scope in scopes:
        if scope in given:
            claim(scope, given[scope])
    for scope in scopes:
        if scope in given:
            continue
        if folder := folders.get(scope):
            name = next((e for e in _endings(folder) if endings[e.casefold()] == 1), folder)
            claim(scope, name, f"{name}@{scope.rpartition(':')[2][:6]}")
        else:
            claim(scope)
    return names


def folder_name(folder: str) -> str:
    return next(_endings(folder))


def _endings(folder: str) -> Iterator[str]:
    """ "api", then "acme/api" and so on. The folder may have been recorded on any system."""
    path = PureWindowsPath(folder)
    parts = path.parts[1:] if path.anchor else path.parts
    if not parts:
        yield _OUTSIDE_A_REPOSITORY
    for start in reversed(range(len(parts))):
        yield "/".join(parts[start:])

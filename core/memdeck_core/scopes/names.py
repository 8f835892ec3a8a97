"""Finding the project folder of each scope, and giving every scope a short name of its own.

The store keeps only a hash of a project, so its folder has to be worked out from the agent's
conversations and from the working directory.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path, PureWindowsPath

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.transcripts import NO_REPOSITORY, AgentSession
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE, MANUAL_SEARCH, RECALL, Events

PROJECT_PREFIX = "project:"
"""The id of a project's scope begins with this."""

_EVENT_COLUMNS = ("scope", "sessionID", "type", "source", "outcome")
_NAME_OF_ROOT = "no-repository"


def project_folders(
    deck: Deck, scopes: Collection[str], events: Events, sessions: Mapping[str, AgentSession]
) -> dict[str, str]:
    """Return the folder of each scope that has a known one.

    The strongest evidence comes first, and each weaker kind is read only if a scope is still left.
    """
    projects = {scope for scope in scopes if scope.startswith(PROJECT_PREFIX)}
    current_root = str(deck.agent.project_root(deck.settings.places))
    folders = _folders_by_path(deck, current_root, sessions.values())
    folders.update(deck.agent.project_folders())

    project_events = pa.schema(dict.fromkeys(_EVENT_COLUMNS, pa.string())).empty_table()
    if sessions and projects - folders.keys():
        rows = events.read(_EVENT_COLUMNS)
        project_events = rows.filter(is_in(rows["scope"], projects - folders.keys()))
    automatic_events = project_events.filter(_is_automatic(project_events))
    for scope, folder in _folders_by_session(automatic_events, sessions).items():
        folders.setdefault(scope, folder)

    if projects - folders.keys():
        candidates = [current_root, *(session.project_folder for session in sessions.values())]
        for scope, folder in _folders_on_disk(deck, candidates).items():
            folders.setdefault(scope, folder)

    if projects - folders.keys():
        # A tool can name any scope, so its session counts only if that folder has no other.
        taken = {folders[scope] for scope in projects & folders.keys()}
        for scope, folder in _folders_by_session(project_events, sessions).items():
            if folder not in taken:
                folders.setdefault(scope, folder)
    return {scope: folder for scope, folder in folders.items() if scope in projects}


def scope_of_existing_folder(deck: Deck, folder: str) -> str | None:
    """Return the scope that a folder has now, or None if it is gone.

    The answer is cached, because the agent may have to ask Git for the folder's remote.
    """
    return deck.shared(_cached_scope_lookup)(folder)


def is_folder(path: str | Path) -> bool:
    """Return whether the path is a folder. A path that the system rejects is none."""
    try:
        return Path(path).is_dir()
    except (OSError, ValueError):
        return False


def unique_names(
    scopes: Sequence[str], folders: Mapping[str, str], given_names: Mapping[str, str]
) -> dict[str, str]:
    """Return a name for each scope. Of two that share a folder, the earlier gets the plain one."""
    ending_counts: Counter[str] = Counter()
    for folder in set(folders.values()):
        ending_counts.update(ending.casefold() for ending in _endings(folder))

    # Names that an operator gave come first, so that no folder's name can take them.
    candidates = {scope: [given_names[scope]] for scope in scopes if scope in given_names}
    for scope in scopes:
        if scope not in candidates:
            candidates[scope] = _names_from_folder(scope, folders.get(scope), ending_counts)

    names = {}
    taken = {GLOBAL, *(scope.casefold() for scope in scopes)}
    for scope, choices in candidates.items():
        free_names = [name for name in choices if name.casefold() not in taken]
        names[scope] = free_names[0] if free_names else scope
        taken.add(names[scope].casefold())
    return names


def folder_name(folder: str) -> str:
    """Return the last part of a folder's path."""
    return _endings(folder)[0]


def _folders_by_path(
    deck: Deck, current_root: str, sessions: Iterable[AgentSession]
) -> dict[str, str]:
    """Return the known paths, by the scope that follows from each path alone."""
    paths = {current_root, str(deck.settings.places.cwd), NO_REPOSITORY}
    for session in sessions:
        paths.update((session.directory, session.worktree))
    folders = {}
    for path in paths - {""}:
        scope = deck.agent.scope_of_path(path)
        if scope is not None:
            folders[scope] = path
    return folders


def _is_automatic(events: pa.Table) -> pa.ChunkedArray:
    """Say for each event whether only the agent itself, and no tool call, can have logged it."""
    is_recall = pc.equal(events["type"], RECALL)
    is_capture = pc.equal(events["type"], CAPTURE)
    is_automatic_recall = pc.and_(is_recall, pc.not_equal(events["source"], MANUAL_SEARCH))
    is_automatic_capture = pc.and_(is_capture, pc.not_equal(events["outcome"], "stored"))
    return pc.or_(is_automatic_recall, is_automatic_capture)


def _folders_by_session(events: pa.Table, sessions: Mapping[str, AgentSession]) -> dict[str, str]:
    """Return each scope's folder with the most sessions, preferring folders that still exist."""
    session_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in events.group_by(["scope", "sessionID"]).aggregate([]).to_pylist():
        session = sessions.get(pair["sessionID"])
        if session and session.project_folder:
            session_counts[pair["scope"]][session.project_folder] += 1
    folders = {}
    for scope, counts in session_counts.items():
        ranked = [(is_folder(folder), count, folder) for folder, count in counts.items()]
        _, _, folders[scope] = max(ranked)
    return folders


def _folders_on_disk(deck: Deck, candidates: Iterable[str]) -> dict[str, str]:
    """Return those of the folders that still exist, by the scope that each has now."""
    folders: dict[str, str] = {}
    for folder in dict.fromkeys(candidates):
        scope = scope_of_existing_folder(deck, folder) if folder else None
        if scope:
            folders.setdefault(scope, folder)
    return folders


def _cached_scope_lookup(deck: Deck) -> Callable[[str], str | None]:
    @cache
    def look_up(folder: str) -> str | None:
        return deck.agent.scope_of(Path(folder)) if is_folder(folder) else None

    return look_up


def _names_from_folder(scope: str, folder: str | None, ending_counts: Counter[str]) -> list[str]:
    """Return the shortest ending that no other folder has, and the same with part of the id."""
    if not folder:
        return []
    unique_endings = [end for end in _endings(folder) if ending_counts[end.casefold()] == 1]
    name = unique_endings[0] if unique_endings else folder
    short_hash = scope.rpartition(":")[2][:6]
    return [name, f"{name}@{short_hash}"]


def _endings(folder: str) -> list[str]:
    """Return "api", then "acme/api" and so on. The folder may have been recorded on any system."""
    path = PureWindowsPath(folder)  # This accepts both kinds of slash.
    parts = path.parts[1:] if path.anchor else path.parts
    if not parts:
        return [_NAME_OF_ROOT]
    return ["/".join(parts[start:]) for start in reversed(range(len(parts)))]

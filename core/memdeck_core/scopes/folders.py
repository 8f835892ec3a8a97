"""Which project folder each scope belongs to. The store itself keeps only a hash."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.transcripts import NO_REPOSITORY, Session
from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import CAPTURE, MANUAL_SEARCH, RECALL, Events

PROJECT_PREFIX = "project:"
_COLUMNS = ("scope", "sessionID", "type", "source", "outcome")


class FolderScopes:
    """The scope that each folder has now. Git is asked once for each."""

    def __init__(self, deck: Deck) -> None:
        self._agent = deck.agent
        self._known: dict[str, str | None] = {}

    def of(self, folder: str) -> str | None:
        """None if the folder is gone, and with it the remote that its scope came from."""
        if folder not in self._known:
            self._known[folder] = self._agent.scope_of(Path(folder)) if is_folder(folder) else None
        return self._known[folder]


def is_folder(path: str | Path) -> bool:
    try:
        return Path(path).is_dir()
    except (OSError, ValueError):
        return False


def project_folders(
    deck: Deck, scopes: Collection[str], events: Events, sessions: Mapping[str, Session]
) -> dict[str, str]:
    """The folder of each scope that has a known one, taking the strongest evidence first."""
    wanted = {scope for scope in scopes if scope.startswith(PROJECT_PREFIX)}
    places, present = deck.settings.places, deck.shared(FolderScopes)
    here = str(deck.agent.project_root(places))
    paths = [here, str(places.cwd), NO_REPOSITORY]
    for session in sessions.values():
        paths += [session.directory, session.worktree]
    found = _scopes_of_paths(deck, paths)

    in_sessions = pa.schema(dict.fromkeys(_COLUMNS, pa.string())).empty_table()
    if sessions and wanted - found.keys():
        rows = events.read(_COLUMNS)
        in_sessions = rows.filter(is_in(rows["scope"], wanted - found.keys()))
    by_hooks = _folders_of_sessions(in_sessions.filter(_logged_by_a_hook(in_sessions)), sessions)
    found = by_hooks | found
    if wanted - found.keys():
        for folder in dict.fromkeys([here, *(s.project_folder for s in sessions.values())]):
            if folder and (scope := present.of(folder)):
                found.setdefault(scope, folder)
    if wanted - found.keys():
        # A tool can name any scope, so its session counts only if that folder has no other.
        taken = {found[scope] for scope in wanted & found.keys()}
        by_tools = _folders_of_sessions(in_sessions, sessions)
        found = {scope: folder for scope, folder in by_tools.items() if folder not in taken} | found
    return {scope: folder for scope, folder in found.items() if scope in wanted}


def _scopes_of_paths(deck: Deck, paths: Collection[str]) -> dict[str, str]:
    """Return the paths by the scope that follows from each alone."""
    by_scope = {deck.agent.scope_of_path(path): path for path in set(paths) if path}
    return {scope: path for scope, path in by_scope.items() if scope is not None}


def _logged_by_a_hook(events: pa.Table) -> pa.ChunkedArray:
    recalls = pc.and_(
        pc.equal(events["type"], RECALL), pc.not_equal(events["source"], MANUAL_SEARCH)
    )
    captures = pc.and_(pc.equal(events["type"], CAPTURE), pc.not_equal(events["outcome"], "stored"))
    return pc.or_(recalls, captures)


def _folders_of_sessions(events: pa.Table, sessions: Mapping[str, Session]) -> dict[str, str]:
    """For each scope the folder with the most sessions, among those that still exist if any do."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for pair in events.group_by(["scope", "sessionID"]).aggregate([]).to_pylist():
        if (session := sessions.get(pair["sessionID"])) and session.project_folder:
            counts[pair["scope"]][session.project_folder] += 1
    return {
        scope: max((is_folder(folder), count, folder) for folder, count in folders.items())[-1]
        for scope, folders in counts.items()
    }

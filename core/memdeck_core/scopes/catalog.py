"""Listing the store's scopes, and finding the one that an operator means."""

import os
import threading
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.transcripts import AgentSession, TranscriptSource
from memdeck_core.config.agent import GLOBAL
from memdeck_core.config.places import Places
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError, StoreError
from memdeck_core.recalls.calls import agent_transcripts
from memdeck_core.scopes.names import (
    PROJECT_PREFIX,
    folder_name,
    is_folder,
    project_folders,
    scope_of_existing_folder,
    unique_names,
)
from memdeck_core.store.arrow import as_table, with_column
from memdeck_core.store.events import Events
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import EmptySnapshot, Snapshot
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.journal import LOG, row_versions_of
from memdeck_core.store.tables.memory_details import SCOPE_NAMES
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import one_line

LONGEST_NAME = 60

_TIME_COLUMNS = {QUEUE: "timestamp", EPISODES: "endAt", FACTS: "validAt"}
"""These tables hold what came from conversations. A row in any of them makes a scope exist."""
_ACTIVITY = pa.schema({"scope": pa.string(), "timestamp": pa.float64()})


@dataclass(frozen=True)
class ScopeInfo:
    """One scope, as the list of scopes shows it."""

    scope: str
    name: str
    """The name that the operator gave, else the project folder's, else the id. It is unique."""
    directory: str | None
    active: int
    total: int
    """The number of memories in any status. An id with several rows counts once."""
    last_activity: int
    """The time of the newest event, memory or recall, or 0 if there is none."""

    def to_json(self) -> dict[str, Any]:
        """Return the scope as `scopes --json` prints it."""
        return dict(vars(self))


# Listing


def list_scopes(deck: Deck) -> list[ScopeInfo]:
    """Return each scope that has a memory, an event or a conversation: by name, and global last."""
    return list(deck.shared(_ScopeCache).get())


def scope_names(deck: Deck) -> dict[str, str]:
    """Return the name of each scope by its id. The global scope is always among them."""
    return {GLOBAL: GLOBAL} | {info.scope: info.name for info in list_scopes(deck)}


def scope_name(deck: Deck, scope: str) -> str:
    """Return a scope's name, which for a new scope is its id."""
    return scope_names(deck).get(scope, scope)


def current_scope(deck: Deck) -> str:
    """Return the scope that the agent would use in the working directory. It may be empty."""
    return deck.agent.scope_of(deck.agent.project_root(deck.settings.places))


def sessions_of(deck: Deck, scope: str) -> list[AgentSession]:
    """Return the sessions that people held in a scope's project, oldest first.

    A child session is left out, since its "user" is another agent.
    """
    directories = {info.scope: info.directory for info in list_scopes(deck)}
    sessions = []
    for session in agent_transcripts(deck).sessions.values():
        folder = session.project_folder
        if session.is_child or not folder:
            continue
        if (
            folder == directories.get(scope)
            or scope == deck.agent.scope_of_path(folder)
            or scope == scope_of_existing_folder(deck, folder)
        ):
            sessions.append(session)
    return sorted(sessions, key=lambda session: (session.created, session.id))


@dataclass(frozen=True)
class _ScopeSources:
    """All that the list of scopes is made from. A part is the same object until it changes."""

    memories: Memories
    events: Events
    given_names: Snapshot
    transcripts: TranscriptSource
    conversation_tables: tuple[Snapshot, ...]


class _ScopeCache:
    """This keeps the list of scopes until the store or the conversations change."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._sources: _ScopeSources | None = None
        self._scopes: list[ScopeInfo] = []
        self._empty_snapshots: dict[TableSpec, Snapshot] = {}
        self._lock = threading.Lock()

    def get(self) -> list[ScopeInfo]:
        """Return the list as it is now."""
        sources = _ScopeSources(
            memories=self._deck.memories(),
            events=self._snapshot_or_empty(EVENTS).derive(Events),
            given_names=self._snapshot_or_empty(SCOPE_NAMES),
            transcripts=agent_transcripts(self._deck),
            conversation_tables=tuple(self._snapshot_or_empty(spec) for spec in _TIME_COLUMNS),
        )
        with self._lock:
            if sources != self._sources:
                self._scopes = _build_list(self._deck, sources)
                self._sources = sources
            return self._scopes

    def _snapshot_or_empty(self, spec: TableSpec) -> Snapshot:
        """Take a table that cannot be opened as empty, so that the memories can still be listed."""
        try:
            return self._deck.store.snapshot(spec)
        except StoreError:
            return self._empty_snapshots.setdefault(spec, EmptySnapshot(spec))


def _build_list(deck: Deck, sources: _ScopeSources) -> list[ScopeInfo]:
    totals = _totals_by_scope(sources).to_pylist()
    # Of two scopes that share a folder, the one that was used last gets the plain name.
    totals.sort(key=lambda row: (-row["time_max"], row["scope"]))
    scopes = [row["scope"] for row in totals]
    folders = project_folders(deck, scopes, sources.events, sources.transcripts.sessions)
    name_rows = sources.given_names.read().to_pylist()
    given_names = {row["scope"]: row["name"] for row in name_rows if row["name"]}
    names = unique_names(scopes, folders, given_names)
    infos = [
        ScopeInfo(
            scope=row["scope"],
            name=names[row["scope"]],
            directory=folders.get(row["scope"]),
            active=row["active_sum"],
            total=row["total_sum"],
            last_activity=int(row["time_max"]),
        )
        for row in totals
    ]
    return sorted(infos, key=lambda info: (info.scope == GLOBAL, info.name.casefold()))


def _totals_by_scope(sources: _ScopeSources) -> pa.Table:
    """Return a row for each scope, with `active_sum`, `total_sum` and `time_max`."""
    memories = sources.memories.brief
    memory_rows = {
        "scope": memories["scope"],
        "active": pc.equal(memories["status"], ACTIVE).cast(pa.int64()),
        "total": pa.repeat(1, memories.num_rows),
        "time": pc.max_element_wise(memories["timestamp"], memories["lastRecalled"]),
    }
    activity = _last_activity(sources)
    zeros = pa.repeat(0, activity.num_rows)
    activity_rows = {
        "scope": activity["scope"],
        "active": zeros,
        "total": zeros,
        "time": activity["timestamp_max"],
    }
    rows = pa.concat_tables([pa.table(memory_rows), pa.table(activity_rows)])
    return rows.group_by("scope").aggregate([("active", "sum"), ("total", "sum"), ("time", "max")])


def _last_activity(sources: _ScopeSources) -> pa.Table:
    """Return the time of each scope's newest event, message, episode or fact."""
    tables = [sources.events.read(_ACTIVITY.names)]
    for snapshot in sources.conversation_tables:
        rows = snapshot.read(["scope", _TIME_COLUMNS[snapshot.spec]])
        tables.append(rows.rename_columns(_ACTIVITY.names))
    activity = pa.concat_tables(table.cast(_ACTIVITY, safe=False) for table in tables)
    is_time = pc.is_finite(activity["timestamp"]).fill_null(False)
    activity = with_column(activity, "timestamp", pc.if_else(is_time, activity["timestamp"], 0.0))
    return activity.group_by("scope").aggregate([("timestamp", "max")])


# Resolving


def resolve_scope(deck: Deck, reference: str, *, allow_new: bool = False) -> str:
    """Return the id of the scope with that id, name or project folder.

    With `allow_new`, any other word is the id of a new scope, as it is for the agent's own tools.
    """
    scopes = list_scopes(deck)
    if reference == GLOBAL or any(info.scope == reference for info in scopes):
        return reference
    typed = reference.encode(errors="replace").decode().strip()
    if not typed or "\0" in typed:
        raise BadInputError("That is not a scope.", "Give a scope's id, name or project folder.")

    matches = (
        _match_name(scopes, typed)
        or _match_path(deck, scopes, typed, allow_new)
        or _match_folder_name(scopes, typed)
    )
    if len(matches) == 1:
        return matches[0]
    if matches:
        names = ", ".join(one_line(info.name, 60) for info in scopes if info.scope in matches)
        raise BadInputError(
            f"'{one_line(typed, 80)}' could mean {len(matches)} scopes: {names}.",
            "Name one of them.",
        )
    if typed == GLOBAL or _was_emptied(deck, typed):
        return typed

    transcripts = agent_transcripts(deck)
    naming_problems = transcripts.problems if _could_name_a_project(scopes, typed) else []
    # While the conversations are there but unreadable, a project's name would start a new scope.
    is_in_doubt = bool(naming_problems and transcripts.locations)
    if allow_new and not _is_path(typed) and not is_in_doubt:
        return typed
    hints = []
    similar_names = get_close_matches(typed[:100], [info.name for info in scopes], n=1)
    if similar_names:
        hints.append(f"Did you mean {one_line(similar_names[0], 60)}?")
    if naming_problems:
        hints.append(f"Projects get their names from {deck.agent.title}'s conversations.")
        hints.append(naming_problems[0])
    raise NotFoundError(
        f"No scope has the id, name or folder '{one_line(typed, 80)}'.",
        " ".join([*hints, "`memdeck scopes` lists them."]),
    )


def _match_name(scopes: list[ScopeInfo], typed: str) -> list[str]:
    folded = typed.casefold()
    return [info.scope for info in scopes if folded == info.name.casefold() or typed == info.scope]


def _match_folder_name(scopes: list[ScopeInfo], typed: str) -> list[str]:
    return [
        info.scope for info in scopes if info.directory and folder_name(info.directory) == typed
    ]


def _match_path(deck: Deck, scopes: list[ScopeInfo], typed: str, allow_new: bool) -> list[str]:
    """Return the scopes that were recorded for this path, or the one that the folder has now."""
    path = Path(os.path.normpath(deck.settings.places.expand(typed)))
    recorded = [info.scope for info in scopes if info.directory in (str(path), typed)]
    if not is_folder(path):
        return recorded
    there = Places(deck.settings.places.environ, path.resolve())
    # A bare word is too easily a subfolder's name by chance to stand for the whole project.
    if not (_is_path(typed) or os.sep in typed or there.checkout == path):
        return recorded
    present_scope = deck.agent.scope_of(deck.agent.project_root(there))
    if allow_new:
        return [present_scope]
    known_scopes = {info.scope for info in scopes}
    if there.checkout is None:
        # Outside a repository, an agent may capture under the folder's own id, and yet recall
        # from a scope that all such folders share.
        own_scope = deck.agent.scope_of_path(str(there.cwd))
        if own_scope and own_scope in known_scopes:
            return recorded or [own_scope]
        return recorded or [present_scope]
    if present_scope in known_scopes:
        return [present_scope]
    at_checkout = [info.scope for info in scopes if info.directory == str(there.checkout)]
    return recorded or at_checkout or [present_scope]


def _is_path(typed: str) -> bool:
    return (
        typed in (".", "..", "~")
        or typed.replace(os.sep, "/").startswith(("./", "../", "~/"))
        or Path(typed).is_absolute()
    )


def _was_emptied(deck: Deck, scope: str) -> bool:
    """Return whether the journal knows of a scope that now holds nothing."""
    if scope in deck.store.snapshot(LOG).read(["empties"])["empties"].to_pylist():
        return True
    for spec in (MEMORIES, *_TIME_COLUMNS):
        if deck.store.snapshot(row_versions_of(spec)).select("scope", [scope], ["id"]).num_rows:
            return True
    return False


def _could_name_a_project(scopes: list[ScopeInfo], typed: str) -> bool:
    """Return whether the word could be the name of a project whose folder is unknown."""
    if typed.startswith(PROJECT_PREFIX):
        return False
    return any(info.name == info.scope and info.scope.startswith(PROJECT_PREFIX) for info in scopes)


# Naming


def check_scope_name(deck: Deck, scope: str, name: str) -> None:
    """Raise `BadInputError` unless the scope can be given this name."""
    if scope == GLOBAL:
        raise BadInputError("The global scope keeps its name.", "Name a project's scope instead.")
    if len(name) > LONGEST_NAME or not name.isprintable():
        raise BadInputError(
            "That cannot be a scope's name.", f"Use at most {LONGEST_NAME} printable characters."
        )
    folded = name.casefold()
    if folded == GLOBAL or folded.startswith((PROJECT_PREFIX, "/", "~", ".")):
        raise BadInputError(
            f"'{name}' would be taken for a scope's id or a folder.", "Choose another name."
        )
    for other in list_scopes(deck):
        if other.scope != scope and folded in (other.name.casefold(), other.scope.casefold()):
            raise BadInputError(
                f"'{name}' already names the scope {one_line(other.scope, 60)}.",
                "Choose another name.",
            )


def name_scope(deck: Deck, scope: str, name: str) -> None:
    """Store a scope's name without journalling it, for a store that is being built.

    An operator's change goes through `plan_name_scope` instead.
    """
    table = deck.store.table(SCOPE_NAMES)
    with deck.store.writing():
        check_scope_name(deck, scope, name)
        row = as_table(SCOPE_NAMES, [{"scope": scope, "name": name}])
        if table.snapshot().select("scope", [scope]).num_rows:
            table.rewrite([scope], lambda _: row)
        else:
            table.append(row)

"""Every scope of the store, and the ways an operator may refer to one."""

import os
import threading
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.adapter.transcripts import TranscriptSource
from memdeck_core.config.agent import GLOBAL
from memdeck_core.config.places import Places
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, NotFoundError, StoreError
from memdeck_core.recalls.transcripts import agent_transcripts
from memdeck_core.scopes.folders import is_folder, project_folders
from memdeck_core.scopes.names import folder_name, unique_names
from memdeck_core.store.arrow import with_column
from memdeck_core.store.events import Events
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.snapshot import EmptySnapshot, Snapshot
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.episodes import EPISODES, FACTS, QUEUE
from memdeck_core.store.tables.journal import LOG, row_versions_of
from memdeck_core.store.tables.memory_details import SCOPE_NAMES
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import one_line

_TIME_COLUMNS = {QUEUE: "timestamp", EPISODES: "endAt", FACTS: "validAt"}


@dataclass(frozen=True)
class ScopeInfo:
    scope: str
    name: str
    """The operator's own, else the project folder's, else the id. No two are the same."""
    directory: str | None
    active: int
    total: int
    """Memories in any status. An id with several rows counts once."""
    last_activity: int
    """The time of its newest event, memory or recall; 0 if it has none."""

    def to_json(self) -> dict[str, Any]:
        return dict(vars(self))


def list_scopes(deck: Deck) -> list[ScopeInfo]:
    """Each scope that has a memory, an event or a conversation: projects by name, then global."""
    return list(deck.shared(_Catalog).get())


def scope_names(deck: Deck) -> dict[str, str]:
    return {GLOBAL: GLOBAL} | {info.scope: info.name for info in list_scopes(deck)}


def current_scope(deck: Deck) -> str:
    """The scope that the plugin would use in the working directory. It may hold nothing yet."""
    return deck.agent.scope_of(deck.agent.project_root(deck.settings.places))


def resolve_scope(deck: Deck, reference: str, *, allow_new: bool = False) -> str:
    """The scope with that id, name or project folder.

    With `allow_new`, any other word is the id of a new scope, as it is for the plugin's tools.
    """
    scopes = list_scopes(deck)
    if reference == GLOBAL or any(info.scope == reference for info in scopes):
        return reference
    typed = reference.encode(errors="replace").decode().strip()
    if not typed or "\0" in typed:
        raise BadInputError("That is not a scope.", "Give a scope's id, name or project folder.")
    folded = typed.casefold()
    found = (
        [info.scope for info in scopes if folded == info.name.casefold() or typed == info.scope]
        or _by_folder(deck, scopes, typed, allow_new)
        or [i.scope for i in scopes if i.directory and folder_name(i.directory) == typed]
    )
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(one_line(info.name, 60) for info in scopes if info.scope in found)
        raise BadInputError(
            f"'{one_line(typed, 80)}' could mean {len(found)} scopes: {names}.", "Name one of them."
        )
    if typed == GLOBAL or _was_emptied(deck, typed):
        return typed
    talks = agent_transcripts(deck)
    could_be_a_name = not typed.startswith("project:") and any(
        info.name == info.scope and info.scope.startswith("project:") for info in scopes
    )
    why_unnamed = talks.problems if could_be_a_name else []
    # While the conversations are there but unreadable, a project's name would start a new scope.
    if allow_new and not _is_path(typed) and not (why_unnamed and talks.locations):
        return typed
    close = get_close_matches(typed[:100], [info.name for info in scopes], n=1)
    hint = f"Did you mean {one_line(close[0], 60)}? " if close else ""
    if why_unnamed:
        hint += f"Projects get their names from OpenCode's conversations. {why_unnamed[0]} "
    raise NotFoundError(
        f"No scope has the id, name or folder '{one_line(typed, 80)}'.",
        f"{hint}`memdeck scopes` lists them.",
    )


def _by_folder(deck: Deck, scopes: list[ScopeInfo], typed: str, allow_new: bool) -> list[str]:
    places = deck.settings.places
    path = Path(os.path.normpath(places.expand(typed)))
    recorded = [info.scope for info in scopes if info.directory in (str(path), typed)]
    if not is_folder(path):
        return recorded
    there = Places(places.environ, path.resolve())
    # A bare word is too easily a subfolder's name by chance to stand for the whole project.
    if not (_is_path(typed) or os.sep in typed or there.checkout == path):
        return recorded
    present = deck.agent.scope_of(deck.agent.project_root(there))
    if allow_new:
        return [present]
    known = {info.scope for info in scopes}
    if there.checkout is None:
        # The plugin captures under the folder's own id, and recalls from one that all share.
        own = deck.agent.scope_of_path(str(there.cwd))
        return recorded or [own if own and own in known else present]
    if present in known:
        return [present]
    return recorded or [i.scope for i in scopes if i.directory == str(there.checkout)] or [present]


def _is_path(typed: str) -> bool:
    return (
        typed in (".", "..", "~")
        or typed.replace(os.sep, "/").startswith(("./", "../", "~/"))
        or Path(typed).is_absolute()
    )


def _was_emptied(deck: Deck, scope: str) -> bool:
    """Whether the journal knows of a scope that now holds nothing."""
    if scope in deck.store.snapshot(LOG).read(["empties"])["empties"].to_pylist():
        return True
    journalled = (deck.store.snapshot(row_versions_of(spec)) for spec in (MEMORIES, *_TIME_COLUMNS))
    return any(len(kept.select("scope", [scope], ["id"])) for kept in journalled)


class _Catalog:
    """The list, kept until the store or the conversations change."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._last: tuple[object, list[ScopeInfo]] | None = None
        self._empty: dict[TableSpec, Snapshot] = {}
        self._lock = threading.Lock()

    def get(self) -> list[ScopeInfo]:
        deck = self._deck
        events, names = self._or_empty(EVENTS).derive(Events), self._or_empty(SCOPE_NAMES)
        conversed = {self._or_empty(spec): time for spec, time in _TIME_COLUMNS.items()}
        sources = deck.memories(), events, names, agent_transcripts(deck), conversed
        with self._lock:
            if self._last is None or self._last[0] != sources:
                self._last = sources, _build(deck, *sources)
            return self._last[1]

    def _or_empty(self, spec: TableSpec) -> Snapshot:
        """The memories stay within reach when another table cannot be opened."""
        try:
            return self._deck.store.snapshot(spec)
        except StoreError:
            return self._empty.setdefault(spec, EmptySnapshot(spec))


def _build(
    deck: Deck,
    memories: Memories,
    events: Events,
    names: Snapshot,
    talks: TranscriptSource,
    conversed: dict[Snapshot, str],
) -> list[ScopeInfo]:
    uses = pa.schema({"scope": pa.string(), "timestamp": pa.float64()})
    others = [snapshot.read(["scope", time]) for snapshot, time in conversed.items()]
    used = (
        rows.rename_columns(uses.names).cast(uses, safe=False)
        for rows in (events.read(uses.names), *others)
    )
    rows = _tally(memories.brief, pa.concat_tables(used)).to_pylist()
    rows.sort(key=lambda row: (-row["time_max"], row["scope"]))
    scopes = [row["scope"] for row in rows]
    folders = project_folders(deck, scopes, events, talks.sessions)
    given = {row["scope"]: row["name"] for row in names.read().to_pylist() if row["name"]}
    named = unique_names(scopes, folders, given)
    found = [
        ScopeInfo(
            scope,
            named[scope],
            folders.get(scope),
            row["active_sum"],
            row["total_sum"],
            int(row["time_max"]),
        )
        for scope, row in zip(scopes, rows, strict=True)
    ]
    return sorted(found, key=lambda info: (info.scope == GLOBAL, info.name.casefold()))


def _tally(memories: pa.Table, events: pa.Table) -> pa.Table:
    of_memories = {
        "scope": memories["scope"],
        "active": pc.equal(memories["status"], ACTIVE).cast(pa.int64()),
        "total": pa.repeat(1, memories.num_rows),
        "time": pc.max_element_wise(memories["timestamp"], memories["lastRecalled"]),
    }
    times = pc.if_else(pc.is_finite(events["timestamp"]).fill_null(False), events["timestamp"], 0.0)
    latest = with_column(events, "timestamp", times).group_by("scope")
    events = latest.aggregate([("timestamp", "max")])
    none, times = pa.repeat(0, events.num_rows), events["timestamp_max"]
    of_events = {"scope": events["scope"], "active": none, "total": none, "time": times}
    both = pa.concat_tables([pa.table(of_memories), pa.table(of_events)])
    return both.group_by("scope").aggregate([("active", "sum"), ("total", "sum"), ("time", "max")])

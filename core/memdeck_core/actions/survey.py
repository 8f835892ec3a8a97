"""What to know about a scope before retiring it."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import format_time
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.scopes.catalog import ScopeInfo, list_scopes
from memdeck_core.scopes.folders import is_folder
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import MEMORIES, TASKS
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import TableSpec
from memdeck_core.text.display import counted


@dataclass(frozen=True)
class Survey:
    info: ScopeInfo
    memories: pa.Table
    """Its active ones."""
    events: int
    tasks: int
    episodes: int
    facts: int
    folder_exists: bool
    global_memories: pa.Table
    """The global memories that came from this scope. They stay."""

    @property
    def name(self) -> str:
        return self.info.name

    def sentences(self) -> list[str]:
        info, shared = self.info, self.global_memories["id"].to_pylist()
        state = "still exists" if self.folder_exists else "is not on this machine"
        folder = f"Its folder, {info.directory}, {state}."
        first = ", ".join(id_[:8] for id_ in shared[:10]) + (", …" if shared[10:] else "")
        listed = f" ({first})" if shared else ""
        learned = f"{counted(self.episodes, 'episode')} and {counted(self.facts, 'fact')}"
        return [
            f"It holds {counted(info.total, 'memory')} ({info.active:,} active), "
            f"{counted(self.events, 'event')} and {counted(self.tasks, 'task episode')}. "
            f"Last use: {format_time(info.last_activity)}.",
            *([f"From conversations, it holds {learned}."] if self.episodes or self.facts else []),
            folder if info.directory else "Its folder is unknown.",
            f"Global memories that came from it, and stay: {len(shared)}{listed}.",
        ]


def survey_scope(deck: Deck, scope: str) -> Survey:
    empty = ScopeInfo(scope, scope, None, 0, 0, 0)
    info = next((info for info in list_scopes(deck) if info.scope == scope), empty)
    return Survey(
        info=info,
        memories=deck.memories().within([scope]),
        events=deck.events().within([scope]).num_rows,
        tasks=_count(deck, TASKS, scope),
        episodes=_count(deck, EPISODES, scope),
        facts=_count(deck, FACTS, scope),
        folder_exists=info.directory is not None and is_folder(Path(info.directory)),
        global_memories=_came_from(deck, scope),
    )


def _count(deck: Deck, spec: TableSpec, scope: str) -> int:
    return int(deck.store.snapshot(spec).select("scope", [scope], ["id"]).num_rows)


def _came_from(deck: Deck, scope: str) -> pa.Table:
    """Stored in the scope and promoted since, or stored as global from one of its sessions."""
    shared = deck.memories().within([GLOBAL] if scope != GLOBAL else [], hidden=True)
    events = deck.events().within([scope])
    stored = events.filter(pc.equal(events["outcome"], "stored"))["memoryId"].to_pylist()
    journalled = deck.store.snapshot(row_versions_of(MEMORIES)).select("scope", [scope], ["id"])
    sessions = set(events["sessionID"].to_pylist()) - {""}
    was_here = is_in(shared["id"], [*stored, *journalled["id"].to_pylist()])
    return shared.filter(pc.or_(was_here, is_in(shared["sourceSessionId"], sessions)))

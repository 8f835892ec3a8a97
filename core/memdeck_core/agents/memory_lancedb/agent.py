"""OpenClaw with memory-lancedb, as memdeck sees it.

This module is imported at start-up, so each method imports the heavy code that it needs.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from memdeck_core.agents.openclaw.plugin import OpenClawPlugin
from memdeck_core.agents.openclaw.settings import PluginLayout
from memdeck_core.config.agent import GLOBAL

if TYPE_CHECKING:
    from pathlib import Path

    from memdeck_core.agents.memory_lancedb.table import PlainTable
    from memdeck_core.store.arrow import Rows
    from memdeck_core.store.store import Store


class MemoryLanceDB(OpenClawPlugin):
    """A scope is an agent's id, and none is shared. An old table has only `global`."""

    name = "memory-lancedb"
    component = "memory-lancedb"
    layout = PluginLayout(name, "lancedb", has_global_scope=False)
    marks = frozenset({"createdAt"})

    def scope_of(self, folder: Path) -> str:
        return self.agent_at(folder) if self._source.has_agents else GLOBAL

    def open_store(self) -> Store:
        from memdeck_core.adapter.source import SourceStore

        return SourceStore(self.deck.settings, self._source)

    def require_scope(self, scope: str) -> None:
        if self.has_plugin_table:
            self._source.require_scopes({scope})

    def notes_on_adding(self, rows: Rows) -> list[str]:
        from memdeck_core.store.arrow import as_table
        from memdeck_core.store.tables.common import MEMORIES

        if not self.has_plugin_table:
            return []
        table = as_table(MEMORIES, rows)
        self._source.require_scopes(set(table["scope"].to_pylist()))
        if set(table["metadataJson"].to_pylist()) <= {"{}", None}:
            return []
        return [f"{self.name} has no place for metadata, so none is kept."]

    @cached_property
    def _source(self) -> PlainTable:
        from memdeck_core.agents.memory_lancedb.table import PlainTable

        return PlainTable(self)

"""OpenClaw with memory-lancedb-pro, as memdeck sees it.

This module is imported at start-up, so each method imports the heavy code that it needs.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from memdeck_core.agents.memory_lancedb_pro import metadata as meta
from memdeck_core.agents.openclaw.plugin import OpenClawPlugin
from memdeck_core.agents.openclaw.settings import PluginLayout

if TYPE_CHECKING:
    from pathlib import Path

    import pyarrow as pa

    from memdeck_core.adapter.recalls import RecallHistory
    from memdeck_core.agents.memory_lancedb_pro.table import ProTable
    from memdeck_core.journal.plan import Plan
    from memdeck_core.store.store import Store
    from memdeck_core.store.tables.spec import Row
    from memdeck_core.text.quotes import Quotes


class MemoryLanceDBPro(OpenClawPlugin):
    """An agent writes to its own scope, and also reads `global`."""

    name = "memory-lancedb-pro"
    component = "memory-lancedb-pro"
    layout = PluginLayout(name, "lancedb-pro", has_global_scope=True)
    marks = frozenset({"scope", "timestamp", "metadata"})

    @classmethod
    def read_exported(cls, fields: Row, now: int) -> Row:
        """Give a row of the plugin's export or backup its whole text, and its state as a status."""
        cell = fields.get("metadata")
        title = fields.get("text")
        if not isinstance(title, str) or not isinstance(cell, str | dict) or "status" in fields:
            return fields
        metadata = meta.read_metadata(cell) if isinstance(cell, str) else cell
        fields = {**fields, "text": meta.whole_text(title, metadata)}
        return fields if meta.is_current(metadata, now) else {**fields, "status": "disabled"}

    def scope_of(self, folder: Path) -> str:
        return f"agent:{self.agent_at(folder)}"

    def open_store(self) -> Store:
        from memdeck_core.adapter.source import SourceStore

        return SourceStore(self.deck.settings, self._source)

    @cached_property
    def recall_history(self) -> RecallHistory | None:
        from memdeck_core.agents.memory_lancedb_pro.history import CounterHistory

        return CounterHistory(self.deck, self._source.table) if self.has_plugin_table else None

    def complete_plan(self, plan: Plan) -> Plan:
        from memdeck_core.agents.memory_lancedb_pro.plans import completed

        return completed(self.deck, self._source, plan) if self.has_plugin_table else plan

    def derived_texts(self, rows: pa.Table, quotes: Quotes) -> set[str]:
        from memdeck_core.agents.memory_lancedb_pro.copies import derived_texts

        return derived_texts(rows, quotes)

    @cached_property
    def _source(self) -> ProTable:
        from memdeck_core.agents.memory_lancedb_pro.table import ProTable

        return ProTable(self)

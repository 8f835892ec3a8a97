"""OpenCode as memdeck sees it.

This module is imported at start-up, so each method imports the heavy code that it needs.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from memdeck_core.adapter.agent import Agent, AgentProcess, Capability, EmbeddingModel, Overwritten
from memdeck_core.agents.opencode.files import local_scope, scope_of_folder, worktree_of
from memdeck_core.agents.opencode.settings import load_plugin_settings
from memdeck_core.agents.opencode.switch import is_replaced

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from memdeck_core.adapter.checks import Check, Todo
    from memdeck_core.adapter.ranking import AgentRanking, Overrides
    from memdeck_core.adapter.recalls import RecallHistory
    from memdeck_core.adapter.transcripts import TranscriptSource
    from memdeck_core.config.agent import Installation, Profile
    from memdeck_core.config.places import Places
    from memdeck_core.journal.log import Action
    from memdeck_core.journal.plan import Plan
    from memdeck_core.store.arrow import Rows
    from memdeck_core.store.memories import Memories

_MODEL_WIDTHS = {
    "all-minilm": 384,
    "nomic-embed-text": 768,
    "mxbai-embed-large": 1024,
    "snowflake-arctic-embed": 1024,
    "text-embedding-3-small": 1536,
    "text-embedding-ada-002": 1536,
    "text-embedding-3-large": 3072,
}


class OpenCode(Agent):
    """OpenCode with the memory plugin lancedb-opencode-pro. `Agent` describes each member."""

    name = "opencode"
    title = "OpenCode"
    component = "the plugin"
    capabilities = frozenset(Capability)

    @classmethod
    def find_installation(cls, places: Places) -> Installation:
        return load_plugin_settings(places)

    @classmethod
    def likely_stores(cls, places: Places) -> list[str]:
        return [load_plugin_settings(places).store, "~/.opencode/memory/lancedb"]

    @classmethod
    def recognises(cls, location: str) -> bool:
        from memdeck_core.store.maintenance.damage import memory_columns

        return "metadataJson" in memory_columns(location)

    def scope_of(self, folder: Path) -> str:
        return scope_of_folder(folder)

    def project_root(self, places: Places) -> Path:
        return worktree_of(places)

    def scope_of_path(self, path: str) -> str:
        return local_scope(path)

    @property
    def transcripts(self) -> TranscriptSource:
        from memdeck_core.agents.opencode.store_transcripts import store_transcripts

        return store_transcripts(self.deck)

    @property
    def recall_history(self) -> RecallHistory:
        from memdeck_core.agents.opencode.history.plugin_history import PluginHistory

        return PluginHistory(self.deck)

    @property
    def ranking(self) -> AgentRanking:
        from memdeck_core.agents.opencode.ranking.plugin_search import PluginSearch

        return PluginSearch(self.deck)

    def plan_settings(self, values: Overrides, title: str = "") -> Plan:
        from memdeck_core.agents.opencode.changing import plan_settings

        return plan_settings(self.deck, values, title)

    def checks(self) -> Sequence[Check]:
        from memdeck_core.agents.connection_checks import CONNECTION_CHECKS
        from memdeck_core.agents.opencode.checks import CHECKS

        if self.is_replaced():  # The plugin's other checks are about what it would do itself.
            kept = [check for check in CHECKS if check.name in ("settings-files", "capture")]
            return [*CONNECTION_CHECKS, *kept]
        return [*CONNECTION_CHECKS, *CHECKS]

    def row_problems(self) -> list[Todo]:
        from memdeck_core.agents.opencode.row_problems import row_problems

        return row_problems(self.deck)

    def embedding_model(self) -> EmbeddingModel:
        """Return the configured model or, if no plugin is set up here, that of the newest row."""
        from memdeck_core.models.builtin import BUILTIN_MODEL
        from memdeck_core.models.embedder import same_model

        settings = self.deck.settings
        stored = _stored_models(self.deck.memories())
        # The plugin has no built-in model, so such a store is not the one that it is set up for.
        if stored and (not settings.agent_configured or stored[0].name == BUILTIN_MODEL):
            return stored[0]
        name = settings.agent.embedding.model
        for model in stored:
            if same_model(model.name, name):
                return EmbeddingModel(name, model.width)
        untagged_name = name.lower().partition(":")[0]
        return EmbeddingModel(name, _MODEL_WIDTHS.get(untagged_name))

    def injection_profile(self, prompt: str) -> Profile:
        from memdeck_core.agents.opencode.limits import profile_for

        return profile_for(self.deck, prompt)

    def is_replaced(self) -> bool:
        return is_replaced(self.deck.settings)

    def check_undo(self, action: Action) -> None:
        from memdeck_core.agents.opencode.connection import require_safe_to_undo

        require_safe_to_undo(self.deck, action)

    def running_processes(self) -> list[AgentProcess]:
        from memdeck_core.agents.opencode.detect import running_plugins

        return running_plugins(self.deck.settings)

    def overwritten(self, memories: Memories) -> Overwritten:
        from memdeck_core.agents.opencode.overwritten import find_overwritten

        return find_overwritten(self.deck, memories)

    def notes_on_plan(self, plan: Plan) -> list[str]:
        from memdeck_core.agents.opencode.crash_risk import warnings_for_plan

        return warnings_for_plan(self.deck, plan)

    def notes_on_adding(self, rows: Rows) -> list[str]:
        from memdeck_core.agents.opencode.crash_risk import warnings_for_adding

        return warnings_for_adding(self.deck, rows)

    def notes_on_replacing(self, rows: Rows) -> list[str]:
        from memdeck_core.agents.opencode.crash_risk import warnings_for_replacing

        return warnings_for_replacing(self.deck, rows)

    def notes_on_capturing(self, rows: Rows) -> list[str]:
        from memdeck_core.agents.opencode.crash_risk import warnings_for_capturing

        return warnings_for_capturing(self.deck, rows)

    def is_warning(self, note: str) -> bool:
        from memdeck_core.agents.opencode.crash_risk import is_crash_note

        return is_crash_note(note)


def _stored_models(memories: Memories) -> list[EmbeddingModel]:
    """Return the models that embedded the memories, the one with the newest memory first."""
    from memdeck_core.store.memories import NOT_EMBEDDED

    rows = memories.rows.select(["embeddingModel", "vectorDim", "timestamp"])
    groups = rows.group_by(["embeddingModel", "vectorDim"]).aggregate([("timestamp", "max")])
    return [
        EmbeddingModel(group["embeddingModel"], int(group["vectorDim"]) or None)
        for group in groups.sort_by([("timestamp_max", "descending")]).to_pylist()
        if group["embeddingModel"] not in ("", NOT_EMBEDDED)
    ]

"""Claude Code as memdeck sees it.

This module is imported at start-up, so each method imports the heavy code that it needs.
"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from memdeck_core.adapter.agent import Agent, Capability, IndexLoad
from memdeck_core.agents.claude_code.folders import (
    FOLDER_VARIABLE,
    claude_folder,
    holds_memories,
    repository_root,
)
from memdeck_core.config.agent import AgentSettings, Installation
from memdeck_core.config.options import DEFAULT_ORIGIN

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from memdeck_core.adapter.checks import Check
    from memdeck_core.adapter.recalls import RecallHistory
    from memdeck_core.adapter.transcripts import TranscriptSource
    from memdeck_core.agents.claude_code.home import ClaudeHome
    from memdeck_core.config.places import Places
    from memdeck_core.findings.scan import Detector
    from memdeck_core.journal.plan import Plan
    from memdeck_core.store.store import Store

_RUNNING_NOTE = (
    "Claude Code is running. A session keeps what it has read, also when it is resumed, so only a "
    "new one is sure to see this change."
)


class ClaudeCode(Agent):
    """Claude Code with its auto memory. `Agent` describes each member."""

    name = "claude-code"
    title = "Claude Code"
    component = "auto memory"
    capabilities = frozenset({Capability.WRITE, Capability.ERASE})

    @classmethod
    def find_installation(cls, places: Places) -> Installation:
        folder = claude_folder(places)
        return Installation(
            store=str(folder),
            store_origin=FOLDER_VARIABLE if places.folder_in(FOLDER_VARIABLE) else DEFAULT_ORIGIN,
            conversations=folder / "projects",
            settings=AgentSettings(include_global_scope=False),
        )

    @classmethod
    def likely_stores(cls, places: Places) -> list[str]:
        return [str(claude_folder(places)), str(places.home / ".claude")]

    @classmethod
    def recognises(cls, location: str) -> bool:
        return holds_memories(Path(location))

    def scope_of(self, folder: Path) -> str:
        return self._home.scope_of(folder)

    def project_root(self, places: Places) -> Path:
        return repository_root(places.cwd)

    def project_folders(self) -> Mapping[str, str]:
        return self._home.project_folders()

    def require_scope(self, scope: str) -> None:
        self._home.folder_for(scope)

    def open_store(self) -> Store:
        from memdeck_core.adapter.source import SourceStore
        from memdeck_core.agents.claude_code.source import MarkdownSource

        return SourceStore(self.deck.settings, MarkdownSource(self.deck))

    @property
    def transcripts(self) -> TranscriptSource:
        return self._home.transcripts.current()

    @property
    def recall_history(self) -> RecallHistory:
        from memdeck_core.agents.claude_code.history import TranscriptHistory

        return self.deck.shared(TranscriptHistory)

    def checks(self) -> Sequence[Check]:
        from memdeck_core.agents.claude_code.checks import CHECKS

        return CHECKS

    def detectors(self) -> Sequence[Detector]:
        from memdeck_core.agents.claude_code import index_findings, project_findings
        from memdeck_core.findings.scan import Detector

        return (
            Detector(index_findings.find_unreachable, ("unreachable",)),
            Detector(index_findings.find_dead_links, ("dead-link",)),
            Detector(project_findings.find_left_behind, ("stranded",)),
            Detector(project_findings.find_repeats, ("repeat",)),
        )

    def index_loads(self) -> list[IndexLoad]:
        from memdeck_core.agents.claude_code.checks import index_loads

        return index_loads(self.deck)

    def notes_on_plan(self, plan: Plan) -> list[str]:
        from memdeck_core.agents.claude_code.sessions import live_sessions
        from memdeck_core.store.tables.common import MEMORIES

        changes_memories = any(getattr(step, "spec", None) is MEMORIES for step in plan.steps)
        return (
            [_RUNNING_NOTE] if changes_memories and live_sessions(self._home.claude_folder) else []
        )

    def is_warning(self, note: str) -> bool:
        return note == _RUNNING_NOTE

    @property
    def _home(self) -> ClaudeHome:
        from memdeck_core.agents.claude_code.home import ClaudeHome

        return self.deck.shared(ClaudeHome)

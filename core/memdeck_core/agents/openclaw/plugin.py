"""What memdeck does alike for both of OpenClaw's LanceDB plugins.

This module is imported at start-up, so each method imports the heavy code that it needs.
"""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, cast

from memdeck_core.adapter.agent import Agent, AgentProcess, Capability, EmbeddingModel
from memdeck_core.agents.openclaw.host import DEFAULT_AGENT
from memdeck_core.agents.openclaw.settings import OpenClawSettings, PluginLayout
from memdeck_core.config.places import Places
from memdeck_core.config.sections import DetectionSettings
from memdeck_core.config.settings import absolute_location
from memdeck_core.errors import BadInputError
from memdeck_core.models.embedder import UNKNOWN_MODEL

if TYPE_CHECKING:
    import psutil

    from memdeck_core.config.agent import Installation
    from memdeck_core.store.maintenance.layout import TableLayout


class OpenClawPlugin(Agent):
    """A memory plugin of OpenClaw with a Lance table of its own. `Agent` describes each member."""

    title = "OpenClaw"
    capabilities = frozenset({Capability.WRITE, Capability.VECTORS, Capability.ERASE})
    has_projects = False

    layout: ClassVar[PluginLayout]
    marks: ClassVar[frozenset[str]]
    """The columns by which the plugin's table is told from others of the same name."""

    @classmethod
    def find_installation(cls, places: Places) -> Installation:
        return cls.layout.installation(places)

    @classmethod
    def installation_of(cls, places: Places, location: str) -> Installation:
        return cls.layout.installation(places, location)

    @classmethod
    def likely_stores(cls, places: Places) -> list[str]:
        return cls.layout.likely_stores(places)

    @classmethod
    def recognises(cls, location: str) -> bool:
        from memdeck_core.store.maintenance.damage import memory_columns

        return cls.marks.issubset(memory_columns(location))

    @property
    def settings(self) -> OpenClawSettings:
        """The plugin's settings for this store."""
        return cast(OpenClawSettings, self.deck.settings.agent)

    @property
    def has_plugin_table(self) -> bool:
        """Whether the deck's memories are the plugin's. Other users' are in memdeck's tables."""
        from memdeck_core.store.tables.spec import DEFAULT_USER

        return self.deck.store.has_external_memories and self.deck.store.user == DEFAULT_USER

    def agent_at(self, folder: Path) -> str:
        """Return the id of the agent whose workspace holds the folder, or else the default's."""
        workspaces = self.settings.workspaces
        enclosing = (workspaces.get(each) for each in (folder, *folder.parents))
        return next(filter(None, enclosing), DEFAULT_AGENT)

    def table_layouts(self) -> list[TableLayout]:
        from memdeck_core.store.location import Location
        from memdeck_core.store.maintenance.layout import layouts

        return layouts(Location(self.deck.settings.store)) if self.has_plugin_table else []

    def embedding_model(self) -> EmbeddingModel | None:
        if self.settings.model == UNKNOWN_MODEL:
            return None
        return EmbeddingModel(self.settings.model, self.deck.memories().snapshot.vector_width)

    def running_processes(self) -> list[AgentProcess]:
        import psutil

        ignore_list = self.deck.settings.own(DetectionSettings).ignore_processes
        ignored = {name.strip() for name in ignore_list.split(",")}
        processes = []
        for process in psutil.process_iter(["name", "cmdline"]):
            name = process.info["name"] or ""
            is_ignored = not ignored.isdisjoint((name, str(process.pid)))
            if _is_openclaw(name, process.info["cmdline"] or []) and not is_ignored:
                with suppress(psutil.NoSuchProcess):
                    if self._may_use_store(process):
                        processes.append(AgentProcess(process.pid, name))
        return processes

    def _may_use_store(self, process: psutil.Process) -> bool:
        """Tell whether the process's settings lead to this store. If they are hidden, they may."""
        import psutil

        try:
            places = Places(process.environ(), Path(process.cwd()))
            stores = [absolute_location(places, store) for store in self.likely_stores(places)]
        except (psutil.AccessDenied, OSError, BadInputError):
            return True
        # Setting a process's title, as the gateway does, can wipe the environment that is shown.
        return "HOME" not in places.environ or self.deck.settings.store in stores


def _is_openclaw(name: str, arguments: list[str]) -> bool:
    """Tell whether the program, or the script that a JavaScript runtime runs, is OpenClaw."""
    if name.startswith("openclaw"):
        return True
    if not arguments or Path(arguments[0]).stem not in ("node", "bun"):
        return False
    script = next((Path(word) for word in arguments[1:] if not word.startswith("-")), Path())
    return script.stem == "openclaw" or "openclaw" in script.parts

"""What memdeck needs to know about a coding agent.

To support an agent, subclass `Agent` in a package under `agents/` and add the class to
`library.opening.AGENTS`. Only the names and the abstract methods are required. Every other
member has a default which says that the agent lacks the feature, and memdeck then reports
"not available". Code outside `agents/` asks for features, and never for an agent by name.

Agents are imported before the dashboard's first frame. So neither this package nor the module
that defines an agent's class may import Lance, Arrow or NumPy at its top.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from enum import Enum
from typing import TYPE_CHECKING, ClassVar

from memdeck_core.config.agent import Installation, Profile
from memdeck_core.errors import RefusedError

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from pathlib import Path

    import pyarrow as pa

    from memdeck_core.adapter.checks import Check, Todo
    from memdeck_core.adapter.ranking import AgentRanking, Overrides
    from memdeck_core.adapter.recalls import RecallHistory
    from memdeck_core.adapter.transcripts import TranscriptSource
    from memdeck_core.config.places import Places
    from memdeck_core.deck import Deck
    from memdeck_core.findings.scan import Detector
    from memdeck_core.journal.effects import Op
    from memdeck_core.journal.log import Action
    from memdeck_core.journal.plan import Plan
    from memdeck_core.store.arrow import Rows
    from memdeck_core.store.maintenance.layout import TableLayout
    from memdeck_core.store.memories import Memories
    from memdeck_core.store.store import Store
    from memdeck_core.store.tables.spec import Row
    from memdeck_core.text.quotes import Quotes


class Capability(Enum):
    """Something that not every agent's store allows. The value names it in messages."""

    WRITE = "Changing memories"
    VECTORS = "Storing vectors"
    EVENTS = "The log of recalls and captures"
    COMPACT = "Compaction"
    ERASE = "Erasure"
    CAP = "A cap on the size of a scope"


@dataclass(frozen=True)
class AgentProcess:
    """A running program that may be using the store."""

    pid: int
    name: str

    def __str__(self) -> str:
        return f"{self.name}, process {self.pid}"


@dataclass(frozen=True)
class EmbeddingModel:
    """An embedding model, with the width of its vectors if that is known."""

    name: str
    width: int | None


@dataclass(frozen=True)
class IndexLoad:
    """How much of a scope's index, the list of its memories, an agent gives to each session."""

    scope: str
    path: str
    lines: int
    loaded_lines: int
    max_lines: int
    characters: int
    max_characters: int
    memories: int
    reachable: int
    """How many of the memories a loaded line points to."""
    cut_at: int | None
    """The number of the first line that is not loaded, or None if all are."""
    first_cut_off: str
    """That line, with secrets masked."""

    @property
    def fullness(self) -> float:
        """The index's size as a share of the nearer limit. Above 1, it is cut."""
        return max(self.lines / self.max_lines, self.characters / self.max_characters)


@dataclass(frozen=True)
class Overwritten:
    """The confirmed changes that a running agent has undone by writing back stale copies."""

    returned: dict[str, Op] = field(default_factory=dict)
    """The memories that are back, each with the operation that had removed it."""
    reverted: dict[str, Row] = field(default_factory=dict)
    """The memories that have old values again, each with the values to set."""

    def __len__(self) -> int:
        return len(self.returned) + len(self.reverted)


class Agent(ABC):
    """The agent whose memory a deck manages. Each deck makes its own, as `deck.agent`."""

    name: ClassVar[str]
    """The agent's name in options and JSON, such as "opencode"."""
    title: ClassVar[str]
    """The agent's name in messages, such as "OpenCode"."""
    component: ClassVar[str]
    """What messages call the part of the agent that keeps its memory, such as "the plugin"."""
    capabilities: ClassVar[frozenset[Capability]] = frozenset()
    has_projects: ClassVar[bool] = True
    """Whether scopes are projects, so that the folder in which memdeck starts picks one to show."""

    def __init__(self, deck: Deck) -> None:
        """Keep the deck, and do nothing with it yet: it is still being built."""
        self.deck = deck

    @classmethod
    @abstractmethod
    def find_installation(cls, places: Places) -> Installation:
        """Read the agent's settings. Report faults in them as notices, and do not raise."""

    @classmethod
    def installation_of(cls, places: Places, location: str) -> Installation:
        """Read the settings that go with one store, for an agent whose stores differ in them."""
        return cls.find_installation(places)

    @classmethod
    def likely_stores(cls, places: Places) -> list[str]:
        """Return where the agent's stores may be, the one in use first. They need not exist."""
        return [cls.find_installation(places).store]

    @classmethod
    def recognises(cls, location: str) -> bool:
        """Tell from its content whether an absolute folder, or a URI, is a store of this agent.

        This must not raise. By default, a store is the agent's only if its settings name it.
        """
        return False

    @classmethod
    def read_exported(cls, fields: Row, now: int) -> Row:
        """Return a record to import, with what this agent's export means put in common terms."""
        return fields

    # Projects and scopes

    @abstractmethod
    def scope_of(self, folder: Path) -> str:
        """Return the scope in which the agent keeps the memories of the project at `folder`."""

    def project_root(self, places: Places) -> Path:
        """Return the folder that the agent takes for the project when started in `places.cwd`."""
        return places.checkout or places.cwd

    def scope_of_path(self, path: str) -> str | None:
        """Return the scope that follows from the path alone, even if the folder is gone."""
        return None

    def project_folders(self) -> Mapping[str, str]:
        """Return the folder of each scope for which the agent's own files tell it."""
        return {}

    def require_scope(self, scope: str) -> None:
        """Raise `RefusedError` if the agent has no place for memories of this scope."""
        return

    # Optional parts

    def open_store(self) -> Store:
        """Return the store of the agent's memories. This must do no I/O.

        The default is a Lance table in the common schema, with memdeck's tables beside it. For
        anything else, write a `source.MemorySource` and return it in a `source.SourceStore`.
        """
        from memdeck_core.store.kept_files import small_files_folder
        from memdeck_core.store.store import Store

        settings = self.deck.settings
        summaries = small_files_folder(settings)
        return Store(settings.store, read_only=settings.read_only, summaries=summaries)

    @property
    def transcripts(self) -> TranscriptSource | None:
        """The agent's conversations as they are now: the same object until they change."""
        return None

    @property
    def recall_history(self) -> RecallHistory | None:
        """The record of what the agent recalled in past turns."""
        return None

    @property
    def ranking(self) -> AgentRanking | None:
        """A copy of the agent's own search."""
        return None

    def plan_settings(self, values: Overrides, title: str = "") -> Plan:
        """Plan to write these settings to the agent's files, as an action of kind "settings"."""
        raise RefusedError(self.not_available("Changing settings"))

    def checks(self) -> Sequence[Check]:
        """Return the checks that the doctor runs for this agent, besides the common ones."""
        return ()

    def detectors(self) -> Sequence[Detector]:
        """Return the detectors of this agent's own kinds of finding."""
        return ()

    def table_layouts(self) -> list[TableLayout]:
        """Describe the Lance tables that the agent keeps apart from memdeck's."""
        return []

    def index_loads(self) -> list[IndexLoad]:
        """Measure the indexes, if the agent finds its memories through any."""
        return []

    def row_problems(self) -> list[Todo]:
        """Return the problems with stored rows that this agent cannot read or does not search."""
        return []

    def embedding_model(self) -> EmbeddingModel | None:
        """Return the model with which the agent embeds its queries, without calling it."""
        return None

    def injection_profile(self, prompt: str) -> Profile:
        """Return the limits on what a recall for this prompt may inject."""
        return Profile()

    # Working beside a running agent

    def is_replaced(self) -> bool:
        """Return whether memdeck recalls and captures for the agent, whose `component` is off."""
        return False

    def check_undo(self, action: Action) -> None:
        """Raise `RefusedError` if taking back this change to its files would harm the agent."""
        return

    def running_processes(self) -> list[AgentProcess]:
        """Return the processes that may be using the store, or may start to."""
        return []

    def overwritten(self, memories: Memories) -> Overwritten:
        """Return the confirmed changes that the agent has undone in this version of the store."""
        return Overwritten()

    # What a change takes in this agent's store

    def complete_plan(self, plan: Plan) -> Plan:
        """Return the plan with whatever else must change for it to hold, or refuse it.

        This is called again on its own result, and must then add nothing.
        """
        return plan

    def derived_texts(self, rows: pa.Table, quotes: Quotes) -> set[str]:
        """Return further texts to erase: what the agent makes of the quoted ones, such as keys.

        `rows` has `text` and `metadataJson` of every memory that memdeck still knows.
        """
        return set()

    # Warnings of changes that would harm the agent

    def notes_on_plan(self, plan: Plan) -> list[str]:
        """Return the warnings that the plan's steps call for."""
        return []

    def notes_on_adding(self, rows: Rows) -> list[str]:
        """Return the warnings for a plan that adds these memories without listing them as steps."""
        return []

    def notes_on_replacing(self, rows: Rows) -> list[str]:
        """Return the warnings for a plan that replaces all memories with these."""
        return []

    def notes_on_capturing(self, rows: Rows) -> list[str]:
        """Return the warnings for memories that a model adds, leaving out any given before."""
        return []

    def is_warning(self, note: str) -> bool:
        """Return whether a plan's note came from this agent. `--yes` does not hide such notes."""
        return False

    # For callers

    def require(self, capability: Capability) -> None:
        """Raise `RefusedError` unless the agent's store has the capability."""
        if capability not in self.capabilities:
            raise RefusedError(self.not_available(capability.value))

    def not_available(self, feature: str) -> str:
        """Return the sentence which says that the agent lacks a feature."""
        return f"{feature} is not available for {self.title}."

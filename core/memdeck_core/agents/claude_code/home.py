"""The folders of memories that make up one store, and the scope of each.

A store is Claude Code's own folder, with every project and subagent in it, or one folder of
memories that was named by itself.
"""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.agents.claude_code.folders import (
    INDEX,
    claude_folder,
    project_key,
    repository_root,
)
from memdeck_core.agents.claude_code.projects import ClaudeProject, find_projects, is_key_of_a_path
from memdeck_core.agents.claude_code.transcripts import TranscriptReader
from memdeck_core.config.agent import GLOBAL
from memdeck_core.config.options import read_layer
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.scopes.names import PROJECT_PREFIX
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import as_text

_AGENT_PREFIX = "agent:"
_PLAIN_NAME = re.compile(r"[\w-][\w. -]{0,250}")
_DEEPEST_SUBFOLDER = 6
_SUBAGENT_FOLDERS = {"agent-memory": "", "agent-memory-local": "-local"}
"""A project keeps its subagents' memories in these, and each has its suffix in a scope's id."""


@dataclass(frozen=True)
class MemoryFolder:
    """One index and the memories around it."""

    scope: str
    path: Path
    project: ClaudeProject | None = None

    def files(self) -> list[Path]:
        """Return every file in the folder and its subfolders, other than those in hidden ones."""
        files: list[Path] = []
        for parent, subfolders, names in os.walk(self.path):
            depth = len(Path(parent).parts) - len(self.path.parts)
            visible = [name for name in subfolders if not name.startswith(".")]
            subfolders[:] = sorted(visible) if depth < _DEEPEST_SUBFOLDER else []
            files.extend(Path(parent, name) for name in sorted(names))
        return files


class ClaudeHome:
    """This finds the folders of a store. Get it with `deck.shared(ClaudeHome)`."""

    def __init__(self, deck: Deck) -> None:
        self._places = deck.settings.places
        self.location = Path(deck.settings.store)
        self.claude_folder = _claude_folder_of(self.location) or claude_folder(self._places)
        self.transcripts = TranscriptReader(self.claude_folder)
        self._projects: tuple[list[Path], dict[str, ClaudeProject]] = ([], {})

    @property
    def is_whole(self) -> bool:
        """Whether the store is all of Claude Code's memory, and not one folder of it."""
        return self.location in (self.claude_folder, self.claude_folder / "projects")

    def projects(self, *, afresh: bool = False) -> dict[str, ClaudeProject]:
        """Return the projects by key. They are looked for again only if there is a new one."""
        key_folders = sorted((self.claude_folder / "projects").glob("*/"))
        if afresh or key_folders != self._projects[0]:
            self._projects = (key_folders, find_projects(key_folders, self._places.home))
        return self._projects[1]

    def folders(self) -> list[MemoryFolder]:
        """Return the store's folders as they are now, each once however many names it has."""
        by_real_path: dict[str, MemoryFolder] = {}
        for folder in sorted(self._all_folders(), key=lambda each: each.path.is_symlink()):
            by_real_path.setdefault(os.path.realpath(folder.path), folder)
        if self.is_whole:
            return list(by_real_path.values())
        stranger = MemoryFolder(PROJECT_PREFIX + project_key(str(self.location)), self.location)
        return [by_real_path.get(str(self.location), stranger)]

    def folder_for(self, scope: str) -> MemoryFolder:
        """Return the folder that a scope has or would have. Refuse one that nothing would load."""
        for folder in self.folders():
            if folder.scope == scope:
                return folder
        _, _, name = scope.partition(":")
        if self.is_whole and _PLAIN_NAME.fullmatch(name):
            if scope.startswith(PROJECT_PREFIX) and is_key_of_a_path(name):
                return MemoryFolder(scope, self.claude_folder / "projects" / name / "memory")
            if scope.startswith(_AGENT_PREFIX):
                return MemoryFolder(scope, self.claude_folder / "agent-memory" / name)
        if scope == GLOBAL:
            raise RefusedError(
                "A global memory is not available for Claude Code, which keeps each in a project.",
                f"Write what every project needs into {self.claude_folder / 'CLAUDE.md'}.",
            )
        raise RefusedError(
            f"Claude Code would load no memory from a scope called {one_line(scope, 80)} here.",
            "Give a project's name or its folder with --scope. `memdeck scopes` lists the names.",
        )

    def scope_of(self, project: Path) -> str:
        """Return the scope that a session started in this folder reads and writes."""
        folders = self.folders()
        if not self.is_whole:
            return folders[0].scope
        root = repository_root(project)
        moved = self._moved_folder(root) or self._moved_folder(None)
        key = self._places.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME") or project_key(str(root))
        path = os.path.realpath(moved or self.claude_folder / "projects" / key / "memory")
        for folder in folders:
            if os.path.realpath(folder.path) == path:
                return folder.scope
        for folder in folders:  # The home folder may have moved, and the project with it.
            is_of_root = folder.project and folder.project.folder == root
            if is_of_root and folder.scope.startswith(PROJECT_PREFIX):
                return folder.scope
        return PROJECT_PREFIX + key

    def project_folders(self) -> dict[str, str]:
        """Return, by scope, the folder after which each project is named."""
        paths = {}
        for folder in self.folders():
            project = folder.project
            if project:
                is_home = project.folder == self._places.home
                paths[folder.scope] = str(
                    project.path if is_home else project.folder or project.path
                )
            elif not self.is_whole:
                paths[folder.scope] = str(
                    folder.path.parent if folder.path.name == "memory" else folder.path
                )
        return paths

    def _all_folders(self) -> Iterator[MemoryFolder]:
        projects = self.projects()
        shared = self._moved_folder(None)
        if shared:
            yield MemoryFolder(GLOBAL, shared)
        for path in sorted((self.claude_folder / "projects").glob("*/memory/")):
            yield MemoryFolder(default_scope(path), path, projects.get(path.parent.name))
        for path in sorted((self.claude_folder / "agent-memory").glob("*/")):
            yield MemoryFolder(default_scope(path), path)

        current = repository_root(self._places.cwd)
        for project in (*projects.values(), ClaudeProject(str(current), current)):
            if project.folder and project.folder != self._places.home:
                yield from self._folders_inside(project, project.folder)

    def _folders_inside(self, project: ClaudeProject, root: Path) -> Iterator[MemoryFolder]:
        """Yield the folder that a project's settings name, and those of its subagents."""
        moved = self._moved_folder(root)
        if moved:
            yield MemoryFolder(PROJECT_PREFIX + project_key(str(moved)), moved, project)
        for parent, suffix in _SUBAGENT_FOLDERS.items():
            for path in sorted((root / ".claude" / parent).glob("*/")):
                name = f"{as_text(path.name)}{suffix}@{project_key(project.path)}"
                if _may_hold_memories(path):
                    yield MemoryFolder(_AGENT_PREFIX + name, path, project)

    def _moved_folder(self, project: Path | None) -> Path | None:
        """Return the `autoMemoryDirectory` of a project or, for None, that of the user."""
        settings_folder = project / ".claude" if project else self.claude_folder
        for name in ("settings.local.json", "settings.json"):
            layer = read_layer(settings_folder / name, [])
            value = as_text(layer.lookup("autoMemoryDirectory")) if layer else ""
            if "\0" not in value and (value.startswith("~/") or Path(value).is_absolute()):
                folder = self._places.expand(value)
                return folder if _may_hold_memories(folder) else None
        return None


def _may_hold_memories(folder: Path) -> bool:
    """Return whether a folder has an index, or nothing but Markdown files.

    A project may come from a stranger, and its settings and links can name any folder.
    """
    return os.path.lexists(folder / INDEX) or all(path.suffix == ".md" for path in folder.glob("*"))


def default_scope(path: Path) -> str:
    """Return the scope of a folder `projects/KEY/memory` or `agent-memory/NAME`."""
    if path.parent.name == "agent-memory":
        return _AGENT_PREFIX + as_text(path.name)
    return PROJECT_PREFIX + as_text(path.parent.name)


def _claude_folder_of(location: Path) -> Path | None:
    """Return the folder of Claude Code that a store is or lies in, if its path shows that."""
    if location.name == "memory" and location.parent.parent.name == "projects":
        return location.parents[2]
    if os.path.lexists(location / INDEX):
        return None
    return location.parent if location.name == "projects" else location

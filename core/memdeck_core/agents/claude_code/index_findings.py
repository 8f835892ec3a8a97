"""Findings about an index: memories that no loaded line points to, and lines that point nowhere."""

import dataclasses
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.agents.claude_code.folders import INDEX
from memdeck_core.agents.claude_code.home import ClaudeHome, MemoryFolder
from memdeck_core.agents.claude_code.index import (
    MAX_CHARACTERS,
    MAX_LINES,
    Index,
    links_in,
    pointer_line,
    split_lines,
    without_links,
)
from memdeck_core.agents.claude_code.memory_files import field, new_head, summary_of
from memdeck_core.agents.claude_code.rows import FileDetails, FolderContent, natural_id
from memdeck_core.deck import Deck
from memdeck_core.findings.context import ScanContext
from memdeck_core.findings.finding import MAX_EVIDENCE, EvidenceItem, Finding, FindingFix, Severity
from memdeck_core.journal.new_rows import new_memory
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan
from memdeck_core.journal.steps import Insert, Remove, Step, Update
from memdeck_core.store.arrow import as_table
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.jsontext import compact
from memdeck_core.text.secrets import mask

_NOTES_FILE = "index-notes"


class IndexedFolder:
    """A folder's index, with the rows of its memories by the names of their files."""

    def __init__(self, memories: Memories, folder: MemoryFolder) -> None:
        self.folder = folder
        self.index = FolderContent(folder).index
        rows = memories.within([folder.scope]).select(["id", "text", "metadataJson"])
        self.rows = {FileDetails.of(row).name: row for row in rows.to_pylist()}

    def unreachable(self) -> list[str]:
        """Return the files that no loaded line names, and the index if notes are past its cut."""
        named = self.index.loaded_names()
        names = [name for name in self.rows if name != INDEX and name not in named]
        has_lost_notes = not set(self.index.notes).isdisjoint(self.index.cut_off)
        return [*names, INDEX] if has_lost_notes and INDEX in self.rows else names

    def dead_links(self) -> list[str]:
        """Return the targets that exist neither in the folder nor in the project."""
        project = self.folder.project.folder if self.folder.project else None
        dead = []
        for name, positions in self.index.lines_by_name.items():
            links = [link for each in positions for link in self.index.links[each]]
            is_linked = any(link.is_markdown and link.name == name for link in links)
            places = [self.folder.path / name, *([project / name] if project else [])]
            # Nothing can be said of a link into a project that is not on this machine.
            is_unknown = "/" in name and not project and not places[0].parent.is_dir()
            is_elsewhere = name.startswith("~") or (name.startswith(("/", "../")) and not project)
            exists = any(map(os.path.lexists, places))
            if is_linked and not (exists or is_unknown or is_elsewhere):
                dead.append(name)
        return dead


def scanned_folders(context: ScanContext) -> Iterator[IndexedFolder]:
    """Yield the folders of the scanned scopes."""
    for folder in context.deck.shared(ClaudeHome).folders():
        if context.covers(folder.scope):
            yield IndexedFolder(context.memories, folder)


# Memories that nothing loaded points to


def find_unreachable(context: ScanContext) -> Iterator[Finding]:
    """Find memories that a session is never told of."""
    for folder in scanned_folders(context):
        names = folder.unreachable()
        if not names:
            continue
        linking_files = _linking_files(folder, names)
        pushes_out = bool(_LinkPlanner(folder, names).pushed_out)
        for name in names:
            memory_id = folder.rows[name]["id"]
            is_indirect = name in linking_files
            about = "move what does not fit to a file" if name == INDEX else "give it a loaded line"
            link = FindingFix("link", about, _plan_links, [memory_id], in_bulk=not pushes_out)
            deletes = [] if name == INDEX else context.removal_fixes([memory_id], in_bulk=False)
            yield Finding(
                kind="unreachable",
                subject=memory_id,
                scope=folder.folder.scope,
                ids=[memory_id],
                reason=mask(_why_unreachable(folder.index, name, linking_files.get(name))),
                severity=Severity.LOW if is_indirect else Severity.MEDIUM,
                certain=not is_indirect,
                evidence=context.evidence([memory_id]),
                fixes=[link, *deletes],
            )


def _linking_files(folder: IndexedFolder, unreachable: Sequence[str]) -> dict[str, str]:
    """Return, for each of these files that a reachable memory names, the name of that memory."""
    linking: dict[str, str] = {}
    for name in sorted(folder.rows.keys() - {INDEX, *unreachable}):
        for line in folder.rows[name]["text"].splitlines():
            for link in links_in(line):
                linking.setdefault(link.name, name)
                linking.setdefault(os.path.normpath(Path(name).parent / link.name), name)
    return {name: linking[name] for name in unreachable if name in linking and name != INDEX}


def _why_unreachable(index: Index, name: str, linking_file: str | None) -> str:
    share = f"{len(index.loaded):,} of the {len(index.counted):,}"
    cut = f"a session is given only {share} lines of {INDEX}"
    if name == INDEX:
        return f"Some of these notes are never loaded: {cut}."
    if name in index.lines_by_name:
        cause = f"Its line is line {index.lines_by_name[name][0] + 1}, and {cut}."
    else:
        cause = f"No line of {INDEX} points to {one_line(name, 100)}."
    if linking_file:
        return f"{cause} The model can find it only through {one_line(linking_file, 100)}."
    return f"{cause} So the model is never told of it."


@dataclass(frozen=True)
class _Line:
    """A line of the index as it will be, with the file that it has been put there for."""

    text: str
    name: str = ""
    position: int | None = None
    """Where it is now, or None if it is new."""


class _LinkPlanner:
    """This works out how some files can each have a loaded line.

    New lines go at the end. If that is past the cut, the notes in the index move to a file of their
    own, the last section first. If that is not enough, the lines go first and push others out.
    """

    def __init__(self, folder: IndexedFolder, names: Sequence[str]) -> None:
        self._folder = folder
        self._index = folder.index
        self._names = [name for name in names if name != INDEX]
        self.moved_notes: list[int] = []
        self.notes_file = next(
            name
            for name in (
                f"{_NOTES_FILE}{suffix or ''}.md" for suffix in range(len(folder.rows) + 1)
            )
            if name not in folder.rows
        )
        self.lines = self._arranged(at_top=False)
        notes = set(self._index.notes)
        for section in reversed(list(self._index.sections())):
            if self._fits(with_notes=INDEX in names):
                break
            self.moved_notes[:0] = [position for position in section if position in notes]
            self.lines = self._arranged(at_top=False)
        if not self._fits(with_notes=False):
            self.moved_notes = self.moved_notes if INDEX in names else []
            self.lines = self._arranged(at_top=True)

    @property
    def pushed_out(self) -> set[str]:
        """The files that have a loaded line now and would have none, or would still have none."""
        wanted = (self._index.loaded_names() & self._folder.rows.keys()) | set(self._names)
        return wanted - self._new_index().loaded_names()

    def _new_index(self) -> Index:
        return Index(
            [line.text for line in self.lines], self._folder.rows, str(self._folder.folder.path)
        )

    def _fits(self, *, with_notes: bool) -> bool:
        index = self._new_index()
        has_lost_notes = with_notes and not set(index.notes).isdisjoint(index.cut_off)
        has_pointer = not self.moved_notes or self.notes_file in index.loaded_names()
        return has_pointer and not (self.pushed_out or has_lost_notes)

    def _arranged(self, *, at_top: bool) -> list[_Line]:
        own_positions = {name: self._index.lines_by_name.get(name, [])[:1] for name in self._names}
        new = [
            _Line(self._index.lines[positions[0]] if positions else self._pointer_to(name), name)
            for name, positions in own_positions.items()
            if at_top or not positions
        ]
        gone = set(self.moved_notes)
        if at_top:
            gone.update(*own_positions.values())
        lines = [_Line(text, "", at) for at, text in enumerate(self._index.lines) if at not in gone]
        if self.moved_notes:
            summary = summary_of(self._index.text_of(self.moved_notes))
            pointer = pointer_line(self.notes_file, "Notes from this index", summary)
            earlier_count = sum(1 for line in lines if (line.position or 0) < self.moved_notes[0])
            if at_top:
                new.append(_Line(pointer, self.notes_file))
            else:
                lines.insert(earlier_count, _Line(pointer, self.notes_file))
        if not at_top:
            return [*lines, *new]
        first_pointers = [positions[0] for positions in self._index.lines_by_name.values()]
        loaded_pointers = set(first_pointers) & set(self._index.loaded)
        first = min(loaded_pointers or self._index.loaded, default=0)
        return [*lines[:first], *new, *lines[first:]]

    def _pointer_to(self, name: str) -> str:
        row = self._folder.rows[name]
        head = FileDetails.of(row).head
        title = summary_of(field(head, "name")) or Path(name).stem
        return pointer_line(name, title, summary_of(field(head, "description") or row["text"]))


def _plan_links(deck: Deck, ids: Sequence[str]) -> Plan:
    memories = deck.memories()
    changes: list[Change] = []
    notes = []
    steps: list[Step] = []
    together = []
    for folder in _folders_of(deck, ids):
        names = [name for name in folder.unreachable() if folder.rows[name]["id"] in ids]
        planner = _LinkPlanner(folder, names)
        if planner.moved_notes:
            steps += _steps_moving_notes(deck, folder, planner, changes)
            together.append([folder.rows[name]["id"] for name in (INDEX, *names)])
            notes.append(
                f"Only {MAX_LINES} lines or {MAX_CHARACTERS:,} characters of the index are loaded. "
                f"To make room, {counted(len(planner.moved_notes), 'line')} of notes move to "
                f"{planner.notes_file}, which the model reads only when it wants to."
            )
        values = {}
        for position, line in enumerate(planner.lines):
            if line.name in names:
                row = folder.rows[line.name]
                details = FileDetails.of(row)
                lines = (line.text, *details.index_lines[1:])
                values[row["id"]] = {
                    "metadataJson": dataclasses.replace(details, index_lines=lines).to_json(),
                    "indexPositions": compact([position]),
                }
        steps.append(Update(MEMORIES, values))
        changes += [
            Change(folder.rows[name]["id"], "link", folder.rows[name]["text"])
            for name in names
            if name != INDEX
        ]
        if planner.pushed_out:
            pushed_out = one_line(", ".join(sorted(planner.pushed_out)), 400)
            notes.append(f"The index is full, so these will be past its cut: {pushed_out}.")
    title = f"Point the index to {counted(len(ids), 'memory')}"
    return Plan("link", title, changes, RowChanges(steps, memories, together), notes=notes)


def _steps_moving_notes(
    deck: Deck, folder: IndexedFolder, planner: _LinkPlanner, changes: list[Change]
) -> list[Step]:
    """Return the steps that make the file of notes, and then take those out of the index."""
    index = folder.index
    text = index.text_of(planner.moved_notes).strip()
    position, pointer = next(
        (position, line.text)
        for position, line in enumerate(planner.lines)
        if line.name == planner.notes_file
    )
    details = FileDetails(planner.notes_file, new_head(_NOTES_FILE, text, "project"), (pointer,))
    row = new_memory(deck, text, folder.folder.scope, {}, {}, metadataJson=details.to_json())
    rows = as_table(MEMORIES, [row]).append_column("indexPositions", [[compact([position])]])
    staying = index.text_of([each for each in index.notes if each not in planner.moved_notes])
    notes_id = folder.rows[INDEX]["id"]
    changes += [
        Change(row["id"], "add", text),
        Change(notes_id, "edit" if staying else "delete", staying or text),
    ]
    return [Insert(MEMORIES, rows), _step_for_notes(notes_id, staying)]


def _step_for_notes(notes_id: str, text: str) -> Step:
    if text.strip():
        return Update(MEMORIES, {notes_id: {"text": text.rstrip()}})
    return Remove(MEMORIES, [notes_id])


def _folders_of(deck: Deck, ids: Sequence[str]) -> Iterator[IndexedFolder]:
    memories = deck.memories()
    scopes = {memories.find(id_).scope for id_ in ids}
    for scope in sorted(scopes):
        yield IndexedFolder(memories, deck.shared(ClaudeHome).folder_for(scope))


# Lines that point nowhere


def find_dead_links(context: ScanContext) -> Iterator[Finding]:
    """Find the links of each index to files that do not exist."""
    for folder in scanned_folders(context):
        dead = folder.dead_links()
        ids = [row["id"] for row in _rows_without(folder, dead)]
        if not ids:
            continue
        positions = sorted({each for name in dead for each in folder.index.lines_by_name[name]})
        lines = [
            EvidenceItem("", f"line {each + 1}", folder.index.text_of([each])) for each in positions
        ]
        names = one_line(", ".join(dead), 200)
        yield Finding(
            kind="dead-link",
            subject=" ".join(natural_id(folder.folder.scope, name) for name in sorted(dead)),
            scope=folder.folder.scope,
            ids=ids,
            reason=mask(f"{INDEX} points to {counted(len(dead), 'missing file')}: {names}."),
            severity=Severity.LOW,
            weight=len(dead),
            evidence=lines[:MAX_EVIDENCE],
            fixes=[FindingFix("unlink", "take the links out of the index", _plan_unlinking, ids)],
        )


def _rows_without(folder: IndexedFolder, dead: Sequence[str]) -> list[Row]:
    """Return the id of each memory that has a link to one of these files, with its new value."""

    def unlinked(lines: Sequence[str]) -> list[str]:
        return list(
            filter(None, (without_links(line, dead, str(folder.folder.path)) for line in lines))
        )

    rows = []
    for name, row in folder.rows.items() if dead else ():
        details = FileDetails.of(row)
        if name == INDEX:
            column = "text"
            value = "".join(unlinked(split_lines(row["text"])))
        else:
            column = "metadataJson"
            value = dataclasses.replace(
                details, index_lines=tuple(unlinked(details.index_lines))
            ).to_json()
        if value != row[column]:
            rows.append({"id": row["id"], column: value})
    return rows


def _plan_unlinking(deck: Deck, ids: Sequence[str]) -> Plan:
    memories = deck.memories()
    changes = []
    steps: list[Step] = []
    line_count = 0
    for folder in _folders_of(deck, ids):
        dead = folder.dead_links()
        line_count += len(dead)
        for row in _rows_without(folder, dead):
            changes.append(Change(row["id"], "unlink", f"{INDEX}: {', '.join(dead)}"))
            if "text" in row:
                steps.append(_step_for_notes(row["id"], row["text"]))
            else:
                steps.append(Update(MEMORIES, {row["id"]: {"metadataJson": row["metadataJson"]}}))
    title = f"Take {counted(line_count, 'dead link')} out of the index"
    return Plan("unlink", title, changes, RowChanges(steps, memories))

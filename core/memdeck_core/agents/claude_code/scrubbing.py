"""The other files in which Claude Code repeats a memory, and how an erased text is cut from each.

A transcript must stay one that Claude Code can resume. So every record keeps its place and its
ids, and a record whose shape is unknown is left as it is.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from memdeck_core.adapter.copies import AgentCopy, JsonLinesCopy
from memdeck_core.agents.claude_code.home import ClaudeHome, MemoryFolder
from memdeck_core.agents.claude_code.index import split_lines
from memdeck_core.agents.claude_code.rows import FolderContent
from memdeck_core.agents.claude_code.sessions import live_sessions
from memdeck_core.text.jsontext import as_object
from memdeck_core.text.quotes import REDACTED, Quotes

_KIND_BY_FOLDER = {
    "file-history": "earlier version",
    "paste-cache": "pasted text",
    "debug": "debug log",
    "plans": "plan",
    "tasks": "task list",
    "todos": "task list",
}
_MESSAGE_TYPES = ("user", "assistant", "api-request-blob")
_OTHER_TYPES = (
    *("attachment", "system", "summary", "progress", "queue-operation", "last-prompt"),
    *("file-history-snapshot", "file-history-delta", "custom-title", "ai-title", "tag"),
    *("agent-name", "task-summary", "content-replacement"),
)
_STRUCTURAL_FIELDS = {
    *("type", "subtype", "role", "name", "model", "stop_reason", "operation", "timestamp"),
    *("id", "tool_use_id", "uuid", "parentUuid", "leafUuid", "sessionId", "promptId", "hash"),
    *("signature", "data", "media_type", "version", "userType", "permissionMode"),
}
"""Claude Code or the model's API goes by these, so nothing is cut out of them."""
_FREE_FIELDS = ("input", "toolUseResult")
"""Under these a tool decides what each field means."""
_LINE_NUMBER = re.compile(r"^ *\d+[\t→]", re.MULTILINE)


def find_copies(home: ClaudeHome) -> list[AgentCopy]:
    """Return every file that may quote a memory, other than the memories' own."""
    folders = home.folders()
    copies = [copy for folder in folders for copy in _copies_among_memories(folder)]
    if not home.is_whole and folders[0].project is None:
        return copies  # The folder is not one that Claude Code uses on this machine.
    sessions = live_sessions(home.claude_folder)
    for copy_type, kind, path in _session_files(home.claude_folder):
        owner = next((session for session in sessions if session.owns(path)), None)
        if path.is_file():
            copies.append(copy_type(path, kind, str(owner or "")))
    return copies


def _session_files(claude_folder: Path) -> Iterator[tuple[type[AgentCopy], str, Path]]:
    for entry in sorted((claude_folder / "projects").glob("*/*")):
        for path in [] if entry.name == "memory" else [entry, *sorted(entry.rglob("*"))]:
            if path.suffix == ".jsonl":
                yield _TranscriptCopy, "transcript", path
            else:
                yield AgentCopy, "tool result", path
    yield JsonLinesCopy, "prompt history", claude_folder / "history.jsonl"
    for name, kind in _KIND_BY_FOLDER.items():
        yield from ((AgentCopy, kind, path) for path in sorted((claude_folder / name).rglob("*")))


def _copies_among_memories(folder: MemoryFolder) -> Iterator[AgentCopy]:
    content = FolderContent(folder)
    memory_paths = set(content.paths.values())
    for path in filter(Path.is_file, folder.files()):
        if path == content.index_path:
            yield _IndexCopy(path, "index")
        elif path not in memory_paths and ".md" in path.name:  # An editor's backup, for instance.
            yield AgentCopy(path, "stray file")
        elif path.is_symlink():  # Removing the memory would remove only the link.
            yield AgentCopy(path.resolve(), "linked file")


class _IndexCopy(AgentCopy):
    """The lines of an index that belong to no memory, such as headings and comments.

    The other lines change with their memories, and the receipt searches the whole file.
    """

    def holds(self, quotes: Quotes) -> bool:
        text = self.path.read_bytes().decode(errors="surrogateescape")
        return super().holds(quotes) and self.cut_text(text, quotes) != text

    def cut_text(self, text: str, quotes: Quotes) -> str:
        content = FolderContent(MemoryFolder("", self.path.parent))
        owned = set(content.index.notes)
        for name in content.paths:
            owned.update(content.index.lines_by_name.get(name, ()))
        lines = enumerate(split_lines(text))
        return "".join(line if at in owned else quotes.cut_field(line, "") for at, line in lines)


class _TranscriptCopy(JsonLinesCopy):
    """A session's transcript, or a subagent's."""

    def line_holds(self, line: bytes, quotes: Quotes) -> bool:
        if not quotes.may_be_in(line):
            return False
        try:
            record = json.loads(line)
            return bool(
                self.cut_record(record, quotes) != record or quotes.only_long().in_bytes(line)
            )
        except (ValueError, RecursionError):
            return quotes.in_bytes(line)

    def cut_record(self, record: Any, quotes: Quotes) -> Any:
        kind = as_object(record).get("type")
        content = as_object(as_object(record).get("message")).get("content")
        is_message = kind in _MESSAGE_TYPES and isinstance(content, str | list)
        if not (is_message or kind in _OTHER_TYPES):
            raise ValueError("The record's shape is unknown.")
        return _cut_value(record, quotes, "", is_free=False)


def _cut_value(value: Any, quotes: Quotes, name: str, *, is_free: bool) -> Any:
    if isinstance(value, str):
        return (
            value
            if name in _STRUCTURAL_FIELDS and not is_free
            else _cut_string(value, quotes, name)
        )
    if isinstance(value, list):
        kept = [item for item in value if not _is_quoting_thought(item, quotes)]
        if value and not kept:
            return [{"type": "text", "text": REDACTED}]  # A message may not be empty.
        return [_cut_value(item, quotes, name, is_free=is_free) for item in kept]
    if not isinstance(value, dict):
        return value
    cut = {
        # A file's path can be a key.
        _cut_string(key, quotes, "") if "/" in key else key: _cut_value(
            item, quotes, key, is_free=is_free or key in _FREE_FIELDS
        )
        for key, item in value.items()
    }
    if "structuredPatch" in cut and cut != value:
        cut["structuredPatch"] = []  # It repeats a part of the file, line by line.
    return cut


def _cut_string(text: str, quotes: Quotes, name: str) -> str:
    """Cut a text, also where it is a file that the model was shown with line numbers."""
    without_numbers = _LINE_NUMBER.sub("", text)
    if "\n" in text and without_numbers != text:
        cut = quotes.cut_field(without_numbers, "")
        if cut.count("\n") < text.count("\n"):  # The quotation ran over several lines.
            return cut
    return quotes.cut_field(quotes.cut_field(text, name), "")


def _is_quoting_thought(block: Any, quotes: Quotes) -> bool:
    """Return whether a block is signed thinking with a quotation. The API rejects an edited one."""
    thought = as_object(block).get("thinking")
    is_thought = as_object(block).get("type") == "thinking" and isinstance(thought, str)
    return is_thought and _cut_string(str(thought), quotes, "") != thought

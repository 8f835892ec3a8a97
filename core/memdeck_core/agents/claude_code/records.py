"""Reading the turns out of a transcript of Claude Code, a file with a JSON record on each line.

The format is not a documented interface. A line that is cut off, or a field of the wrong type,
costs only itself. The file is read a line at a time, since one can run to hundreds of megabytes.
"""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from memdeck_core.adapter.transcripts import AgentSession, Json, ToolCall, TranscriptMessage
from memdeck_core.text.jsontext import as_object, as_text, as_time, parse_object

READ = "Read"
"""The model opened a Markdown file, or Claude Code attached one as a relevant memory."""
LOAD_INDEX = "LoadIndex"
"""Claude Code put an index into the prompt. This is shown as a tool call of the user's message."""

_FILE_TOOLS = (READ, "Write", "Edit")
_MEMDECK_TOOL = re.compile(r"mcp__.+__(memory_\w+)")
_NOT_TYPED = (
    *("<system-reminder>", "<ide_", "<local-command-", "<bash-", "<task-notification>"),
    "[Request interrupted by user",
)
"""Claude Code writes text that begins so in the user's name."""
_COMMAND_PART = re.compile(r"<command-(?:name|args)>([^<]*+)")


@dataclass(frozen=True)
class RecordedTurn:
    """A user's message and the answers to it, with where in the file they are."""

    offsets: tuple[int, ...]
    """Where each line that counts begins. `read_turn` needs no others."""
    user: TranscriptMessage
    steps: tuple[TranscriptMessage, ...]

    @property
    def tools(self) -> list[ToolCall]:
        """What was loaded, read and written in the turn, in order."""
        return [tool for message in (self.user, *self.steps) for tool in message.tools]

    @property
    def reply(self) -> str:
        """All that the assistant wrote in the turn."""
        return "\n".join(step.text for step in self.steps if step.text)


def read_session(path: Path) -> AgentSession | None:
    """Read only as far as the first message. Return None for a file that has none."""
    with path.open("rb") as file:
        for line in file:
            record = parse_record(line) if b'"cwd"' in line else {}
            if as_text(record.get("cwd")):
                return AgentSession(
                    id=as_text(path.stem),
                    directory=as_text(record["cwd"]),
                    worktree="",
                    is_child=is_subagent(path),
                    created=_time_of(record),
                )
    return None


def is_subagent(path: Path) -> bool:
    """Return whether a transcript is that of an agent which another one started."""
    return path.name.startswith("agent-")


def read_turns(path: Path, start: int = 0) -> Iterator[RecordedTurn]:
    """Yield the turns from the offset `start`, which is 0 or the first of a turn."""
    builder = _TurnBuilder(is_subagent(path))
    with path.open("rb") as file:
        offset = file.seek(start)
        for line in file:
            if builder.needs(line):
                yield from builder.add(parse_record(line), offset)
            offset += len(line)
    yield from builder.finish()


def read_turn(path: Path, offsets: Sequence[int]) -> RecordedTurn | None:
    """Read one turn again from its `offsets`, and none of the tool output between them."""
    builder = _TurnBuilder(is_subagent(path))
    turns: list[RecordedTurn] = []
    with path.open("rb") as file:
        for offset in offsets:
            file.seek(offset)
            turns.extend(builder.add(parse_record(file.readline()), offset))
    return next(iter([*turns, *builder.finish()]), None)


def parse_record(line: bytes) -> dict[str, Any]:
    """Return the object on a line, or an empty one if the line holds anything else."""
    return parse_object(line.decode("utf-8-sig", errors="replace")) or {}


class _TurnBuilder:
    """This collects the records of one turn after another."""

    def __init__(self, is_subagent: bool) -> None:
        self._is_subagent = is_subagent
        self._offsets: list[int] = []
        self._user: TranscriptMessage | None = None
        self._steps: dict[str, TranscriptMessage] = {}
        self._attached: list[ToolCall] = []
        self._awaited: dict[str, tuple[str, ToolCall]] = {}
        """By its id, each call whose result has not come yet, with the id of its step."""

    def needs(self, line: bytes) -> bool:
        """Rule out most of a transcript's bytes, such as other tools' output, without parsing."""
        if b'"assistant"' in line:
            return True
        if b'"tool_use_id"' in line:
            return any(call_id.encode() in line for call_id in self._awaited)
        return b'"uuid"' in line

    def add(self, record: Json, offset: int) -> Iterator[RecordedTurn]:
        """Take in a record, and yield the turn before it if it opens another."""
        if record.get("isSidechain") is True and not self._is_subagent:
            return
        kind = record.get("type")
        user = _user_message(record) if kind == "user" else None
        attached = list(_attached_memory(record)) if kind == "attachment" else []
        if user:
            yield from self.finish()
            self._user = user
        self._attached.extend(attached)
        has_answer = kind == "assistant" and self._add_answer(record)
        has_result = kind == "user" and self._add_results(record)
        if user or attached or has_answer or has_result:
            self._offsets.append(offset)

    def finish(self) -> Iterator[RecordedTurn]:
        """Yield the turn so far, if there is one, and start afresh."""
        if self._user:
            user = dataclasses.replace(self._user, tools=tuple(self._attached))
            yield RecordedTurn(tuple(self._offsets), user, tuple(self._steps.values()))
            self._offsets = []
            self._attached = []
        self._steps = {}
        self._awaited = {}

    def _add_answer(self, record: Json) -> bool:
        """Add one block of the model's answer to its step, and tell whether it says anything."""
        message = as_object(record.get("message"))
        step_id = as_text(message.get("id")) or as_text(record.get("uuid"))
        if not self._user or record.get("isApiErrorMessage") is True:
            return False
        time = max(_time_of(record), self._user.created)
        step = self._steps.get(step_id) or TranscriptMessage(
            step_id, "assistant", time, time, self._user.id, "", is_compaction=False, tools=()
        )
        blocks = _blocks(message.get("content"))
        text = "\n".join([step.text, *_texts(blocks)]).strip()
        self._steps[step_id] = dataclasses.replace(step, text=text, completed=time)
        for block in blocks:
            name = _memory_tool(block)
            if name:
                call = ToolCall(name, as_object(block.get("input")), "", time, 0)
                self._awaited[as_text(block.get("id"))] = (step_id, call)
        return any(_texts(blocks)) or any(map(_memory_tool, blocks))

    def _add_results(self, record: Json) -> bool:
        """Give each step its calls that succeeded, and tell whether any call was answered."""
        awaited_count = len(self._awaited)
        for block in _blocks(as_object(record.get("message")).get("content")):
            awaited = self._awaited.pop(as_text(block.get("tool_use_id")), None)
            if awaited is None or block.get("is_error") is True:
                continue
            step_id, call = awaited
            file = as_object(as_object(record.get("toolUseResult")).get("file"))
            output = as_text(file.get("content"))
            if call.name != READ:  # What the model was sent of a file has line numbers in it.
                output = "\n".join(_texts(_blocks(block.get("content"))))
            call = dataclasses.replace(call, output=output, ended=_time_of(record))
            step = self._steps[step_id]
            self._steps[step_id] = dataclasses.replace(step, tools=(*step.tools, call))
        return len(self._awaited) < awaited_count


def _user_message(record: Json) -> TranscriptMessage | None:
    """Return what the user typed, or the summary that a compaction put in the user's name."""
    blocks = _blocks(as_object(record.get("message")).get("content"))
    if record.get("isMeta") is True or any("tool_use_id" in block for block in blocks):
        return None
    texts = [text for text in _texts(blocks) if not text.lstrip().startswith(_NOT_TYPED)]
    text = "\n".join(texts).strip()
    if text.startswith("<command-"):
        text = " ".join(_COMMAND_PART.findall(text)).strip()
    has_picture = any(block.get("type") == "image" for block in blocks)
    message_id = as_text(record.get("uuid"))
    if not (message_id and (text or has_picture)):
        return None
    is_compaction = record.get("isCompactSummary") is True
    return TranscriptMessage(message_id, "user", _time_of(record), 0, "", text, is_compaction, ())


def _attached_memory(record: Json) -> Iterator[ToolCall]:
    """Yield the indexes and memories that Claude Code put into the prompt by itself."""
    attachment = as_object(record.get("attachment"))
    time = _time_of(record)
    if attachment.get("type") == "instructions":
        name = LOAD_INDEX
        files = [file for file in _blocks(attachment.get("files")) if file.get("type") == "AutoMem"]
    else:
        name = READ
        is_relevant = attachment.get("type") == "relevant_memories"
        files = _blocks(attachment.get("memories")) if is_relevant else []
    for file in files:
        arguments = {"file_path": as_text(file.get("path"))}
        yield ToolCall(name, arguments, as_text(file.get("content")), time, time)


def _memory_tool(block: Json) -> str | None:
    """Return the name of the tool that a block calls, if the call may concern a memory."""
    if block.get("type") != "tool_use":
        return None
    name = as_text(block.get("name"))
    if name in _FILE_TOOLS:
        path = as_text(as_object(block.get("input")).get("file_path"))
        return name if path.endswith(".md") else None
    own_tool = _MEMDECK_TOOL.fullmatch(name)
    return own_tool[1] if own_tool else None


def _blocks(content: object) -> list[Json]:
    """Return a message's content, which is a string or a list of blocks, as blocks."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return list(map(as_object, content)) if isinstance(content, list) else []


def _texts(blocks: list[Json]) -> list[str]:
    return [as_text(block.get("text")) for block in blocks if block.get("type") == "text"]


def _time_of(record: Json) -> int:
    try:
        return as_time(datetime.fromisoformat(as_text(record.get("timestamp"))).timestamp() * 1000)
    except (ValueError, OverflowError, OSError):
        return 0

"""Connecting Claude Code: an MCP server, and hooks that call its tools at each turn."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

from memdeck_core.adapter.connection import (
    CLIENT_OPTION,
    Client,
    ClientSetup,
    Launch,
    MissCause,
    MissedStep,
)
from memdeck_core.agents.claude_code.folders import FOLDER_VARIABLE, claude_folder, state_of
from memdeck_core.config.options import Layer
from memdeck_core.deck import Deck
from memdeck_core.journal.file_edits import FileEdit
from memdeck_core.journal.file_plans import AddEntry, FileRequest, RemoveEntry, RemoveKey, SetKey
from memdeck_core.journal.outside_files import read_json_file

_SERVER = "memdeck"
_SERVER_KEY = ("mcpServers", _SERVER)
_SESSION = {"session": "${session_id}"}
_HOOKS = {
    "UserPromptSubmit": ("memory_recall", {"query": "${prompt}", **_SESSION}, 20),
    "Stop": ("memory_capture", {"text": "${last_assistant_message}", **_SESSION}, 10),
    "PostCompact": ("memory_session_reset", _SESSION, 10),
}
"""For each event, the tool that it calls, the arguments, and the seconds that it waits."""

_STEP_OF_EVENT = {"UserPromptSubmit": "recall", "Stop": "capture"}
_FAILURE_MARKS = (b'"hook_cancelled"', b'"hook_non_blocking_error"')
_TRANSCRIPTS_READ = 20
_BYTES_READ_OF_EACH = 1_000_000


class ClaudeCodeClient(Client):
    """Claude Code with memdeck's hooks. `Client` describes each member."""

    name = "claude"
    title = "Claude Code"

    @property
    def launch_file(self) -> Path:
        return (self.places.folder_in(FOLDER_VARIABLE) or self.places.home) / ".claude.json"

    @property
    def _settings_file(self) -> Path:
        return claude_folder(self.places) / "settings.json"

    def launch(self) -> Launch | None:
        server = Layer("", read_json_file(self.launch_file)).lookup(".".join(_SERVER_KEY))
        match server:
            case {"command": str(program), "args": list(arguments)} if CLIENT_OPTION in arguments:
                return Launch([program, *map(str, arguments)], server.get("env") or {})
        return None

    def connecting(self, deck: Deck, launch: Launch) -> ClientSetup:
        program, *arguments = launch.command
        server = {"type": "stdio", "command": program, "args": arguments, "env": launch.environment}
        wanted = {event: _hook_group(*call) for event, call in _HOOKS.items()}
        requests: list[FileRequest] = [SetKey(self.launch_file, _SERVER_KEY, server)]
        for event, group in self._own_hook_groups():
            if group != wanted[event]:
                requests.append(RemoveEntry(self._settings_file, ("hooks", event), group))
        for event, group in wanted.items():
            requests.append(AddEntry(self._settings_file, ("hooks", event), group))
        notes = [
            "Claude Code's own memory stays on. Its transcripts will hold what was recalled.",
        ]
        if read_json_file(self._settings_file).get("disableAllHooks"):
            notes.append(f"Nothing is recalled while {self._settings_file} has disableAllHooks.")
        return ClientSetup(requests, notes)

    def disconnecting(self, deck: Deck, journalled: Sequence[FileEdit]) -> ClientSetup:
        # What the user had there before connecting comes back from the journal, and must stay.
        added = [edit.after or "" for edit in journalled]
        replaced = [edit for edit in journalled if edit.before and edit.before not in added]
        requests: list[FileRequest] = []
        if not any(edit.key == _SERVER_KEY for edit in replaced):
            requests.append(RemoveKey(self.launch_file, _SERVER_KEY))
        for event, group in self._own_hook_groups():
            requests.append(RemoveEntry(self._settings_file, ("hooks", event), group))
        return ClientSetup(requests)

    def missed_steps(self, since: int) -> list[MissedStep]:
        """Read the ends of the latest transcripts, in which Claude Code notes each failed hook."""
        transcripts = claude_folder(self.places).glob("projects/*/*.jsonl")
        modified = {path: state_of(path).modified // 1_000_000 for path in transcripts}
        recent = [path for path, moment in modified.items() if moment >= since]
        recent.sort(key=lambda path: -modified[path])
        steps = []
        for path in recent[:_TRANSCRIPTS_READ]:
            for line in _failure_lines(path):
                with suppress(ValueError, KeyError, TypeError, AttributeError):
                    steps.append(_missed_step(json.loads(line)))
        return [step for step in steps if step and step.at >= since]

    def _own_hook_groups(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each group of hooks that calls only memdeck, with its event."""
        settings = Layer("", read_json_file(self._settings_file))
        for event, (tool, _, _) in _HOOKS.items():
            groups = settings.lookup(f"hooks.{event}")
            for group in groups if isinstance(groups, list) else ():
                match group:
                    case {"hooks": [{"server": str(server), "tool": str(called)}]}:
                        if (server, called) == (_SERVER, tool):
                            yield event, group


def _hook_group(tool: str, arguments: dict[str, str], seconds: int) -> dict[str, Any]:
    hook = {"type": "mcp_tool", "server": _SERVER, "tool": tool, "timeout": seconds}
    return {"hooks": [{**hook, "input": arguments}]}


def _failure_lines(transcript: Path) -> list[bytes]:
    try:
        with transcript.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _BYTES_READ_OF_EACH))
            return [line for line in file if any(mark in line for mark in _FAILURE_MARKS)]
    except OSError:
        return []


def _missed_step(row: dict[str, Any]) -> MissedStep | None:
    """Return the step that a transcript's row says was left out, if the hook was memdeck's."""
    hook = row["attachment"]
    error = hook.get("stderr", "")
    if hook.get("timedOut") and hook.get("command", "").startswith(f"{_SERVER}/"):
        cause = MissCause.SLOW
    elif error == f"MCP server '{_SERVER}' not connected":
        cause = MissCause.MISSING
    elif error == "Connection closed":  # This row does not name the server.
        cause = MissCause.STOPPED
    elif error.startswith(_SERVER):
        cause = MissCause.FAILED
    else:
        return None
    at = int(1000 * datetime.fromisoformat(row["timestamp"]).timestamp())
    return MissedStep(at, _STEP_OF_EVENT[hook["hookEvent"]], cause)

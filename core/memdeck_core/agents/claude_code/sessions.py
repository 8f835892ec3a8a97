"""Noticing the sessions of Claude Code that are running. Each leaves a file with its process id."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from memdeck_core.agents.claude_code.folders import project_key
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import as_text, parse_object

_CLOCK_SLACK_SECONDS = 5


@dataclass(frozen=True)
class LiveSession:
    """A session whose process is running."""

    pid: int
    id: str
    """The session's id, or "" if its file does not say."""
    directory: str

    def __str__(self) -> str:
        return f"the session in {one_line(self.directory, 200)} (process {self.pid})"

    def owns(self, path: Path) -> bool:
        """Return whether a transcript or another such file is this session's, or may be."""
        if self.id:
            return self.id in (*path.parts, path.stem)
        return project_key(self.directory) in path.parts


def live_sessions(claude_folder: Path) -> list[LiveSession]:
    """Return the running sessions. A killed one leaves its file, and its pid is used again."""
    sessions = []
    for path in sorted((claude_folder / "sessions").glob("*.json")):
        with suppress(OSError, psutil.Error, ValueError, OverflowError):
            record = parse_object(path.read_text("utf-8", errors="replace")) or {}
            process = psutil.Process(int(str(record.get("pid", path.stem))))
            wrote_it = process.create_time() <= path.stat().st_mtime + _CLOCK_SLACK_SECONDS
            if wrote_it and process.status() != psutil.STATUS_ZOMBIE:
                session_id = as_text(record.get("sessionId"))
                sessions.append(LiveSession(process.pid, session_id, as_text(record.get("cwd"))))
    return sessions

"""Claude Code's conversations. Reading never writes and never raises.

Listing the sessions reads only the first lines of each file, and only once. A session's messages
are read when they are asked for.
"""

import threading
from collections.abc import Mapping
from pathlib import Path

from cachetools import LRUCache

from memdeck_core.adapter.transcripts import AgentSession, Transcript, TranscriptSource
from memdeck_core.agents.claude_code.folders import FileState, state_of, transcript_files
from memdeck_core.agents.claude_code.records import read_session, read_turns

_CACHED_BYTES = 64 * 2**20
"""The transcripts kept in memory came from files of this size in all. They take far less."""


class TranscriptReader:
    """This reads the transcripts under Claude Code's folder, and remembers what it has read."""

    def __init__(self, claude_folder: Path) -> None:
        """Do no I/O. `folders.claude_folder` gives the folder, which need not exist."""
        self.claude_folder = claude_folder
        self._lock = threading.Lock()
        self._states: dict[Path, FileState] = {}
        self._sessions: dict[Path, AgentSession] = {}
        self._current: ClaudeTranscripts | None = None
        self._transcripts = LRUCache[tuple[Path, FileState], tuple[Transcript, int]](
            _CACHED_BYTES, getsizeof=lambda entry: entry[1]
        )

    def current(self) -> "ClaudeTranscripts":
        """Return the conversations as they are now: the same object, until Claude Code writes."""
        with self._lock:
            states = {path: state_of(path) for path in transcript_files(self.claude_folder)}
            if self._current is None or states != self._states:
                self._current = self._list(states)
                self._states = states
            return self._current

    def read(self, path: Path, session: AgentSession) -> Transcript:
        """Return a session's messages, reading them again only if the file has changed."""
        state = state_of(path)
        with self._lock:
            cached = self._transcripts.get((path, state))
        if cached:
            return cached[0]
        messages = [message for turn in read_turns(path) for message in (turn.user, *turn.steps)]
        transcript = Transcript(session, messages)
        with self._lock:
            self._transcripts[path, state] = (transcript, min(state.size, _CACHED_BYTES))
        return transcript

    def _list(self, states: dict[Path, FileState]) -> "ClaudeTranscripts":
        sessions = {}
        problems = []
        for path, state in states.items():
            is_known = path in self._sessions and self._states[path] == state
            try:
                session = self._sessions[path] if is_known else read_session(path)
            except OSError as error:
                problems.append(_unreadable(path, error))
                continue
            if session:
                sessions[path] = session
        self._sessions = sessions
        return ClaudeTranscripts(self, sessions, problems)


class ClaudeTranscripts(TranscriptSource):
    """Claude Code's sessions at one moment."""

    def __init__(
        self, reader: TranscriptReader, sessions: Mapping[Path, AgentSession], problems: list[str]
    ) -> None:
        self._reader = reader
        self.paths = {session.id: path for path, session in sessions.items()}
        """The file of each session, by id."""
        self.sessions = {session.id: session for session in sessions.values()}
        projects = reader.claude_folder / "projects"
        self.locations = [projects] if projects.is_dir() else []
        self.problems: list[str] = problems

    def transcript(self, session_id: str) -> Transcript | None:
        """Return a session's messages, or None if it is unknown, deleted or unreadable."""
        path = self.paths.get(session_id)
        if path is None:
            return None
        try:
            return self._reader.read(path, self.sessions[session_id])
        except OSError as error:
            problem = _unreadable(path, error)
            if problem not in self.problems:
                self.problems.append(problem)
            return None


def _unreadable(path: Path, error: OSError) -> str:
    return f"Could not read the transcript {path}: {error.strerror}. Check its permissions."

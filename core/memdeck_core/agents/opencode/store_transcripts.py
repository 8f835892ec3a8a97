"""The conversations of everything that uses the store: OpenCode, and a connected Claude Code.

A Claude Code that has nothing to do with this store is left out, and its files are not opened.
"""

import threading
from functools import cached_property

import pyarrow.compute as pc

from memdeck_core.adapter.transcripts import Transcript, TranscriptSource
from memdeck_core.agents.claude_code.connection import ClaudeCodeClient
from memdeck_core.agents.claude_code.folders import claude_folder, transcript_files
from memdeck_core.agents.claude_code.transcripts import TranscriptReader
from memdeck_core.agents.opencode.history.conversations import current_conversations
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, StoreError
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.common import EVENTS

_CLAUDE_SESSION_ID = "^[0-9a-f-]{36}$"


def store_transcripts(deck: Deck) -> TranscriptSource:
    """Return the conversations as they are now: the same object, until a client writes."""
    return deck.shared(_Clients).transcripts()


class _BothClients(TranscriptSource):
    """The sessions of OpenCode and of Claude Code at one moment. Their ids never collide."""

    def __init__(self, opencode: TranscriptSource, claude: TranscriptSource) -> None:
        self.sources = (opencode, claude)
        self.sessions = {**opencode.sessions, **claude.sessions}
        self.locations = [*opencode.locations, *claude.locations]
        self.problems: list[str] = []
        self._collect_problems()

    def transcript(self, session_id: str) -> Transcript | None:
        """Return a session's messages, from the client that has it."""
        opencode, claude = self.sources
        transcript = opencode.transcript(session_id) or claude.transcript(session_id)
        self._collect_problems()
        return transcript

    def _collect_problems(self) -> None:
        """Gather what is unreadable. One who uses only Claude Code does not miss OpenCode."""
        present = [source for source in self.sources if source.locations]
        self.problems = [problem for source in present for problem in source.problems]


class _Clients:
    """This finds out whether Claude Code uses the store, and keeps what has been read."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._claude = TranscriptReader(claude_folder(deck.settings.places))
        self._both: _BothClients | None = None
        self._lock = threading.Lock()

    def transcripts(self) -> TranscriptSource:
        """Return OpenCode's conversations, with Claude Code's if it uses the store."""
        opencode = current_conversations(self._deck)
        if not (self._both or self._claude_has_used_the_store() or self._claude_is_connected):
            return opencode
        claude = self._claude.current()
        with self._lock:
            if self._both is None or self._both.sources != (opencode, claude):
                self._both = _BothClients(opencode, claude)
            return self._both

    @cached_property
    def _claude_is_connected(self) -> bool:
        """This is looked up only once, since the first recall also shows a new connection."""
        settings = self._deck.settings
        try:
            launch = ClaudeCodeClient(settings.places).launch()
            return launch is not None and launch.store(settings) == settings.store
        except MemdeckError:
            return False

    def _claude_has_used_the_store(self) -> bool:
        try:
            logged_ids = self._deck.store.snapshot(EVENTS).derive(_ids_like_claudes)
        except StoreError:
            return False
        if not logged_ids:
            return False
        files = transcript_files(self._claude.claude_folder)
        return any(file.stem in logged_ids for file in files)


def _ids_like_claudes(events: Snapshot) -> set[str]:
    """Return the ids of the logged sessions that may be Claude Code's."""
    ids = pc.unique(events.read(["sessionID"])["sessionID"])
    return set(ids.filter(pc.match_substring_regex(ids, _CLAUDE_SESSION_ID)).to_pylist())

"""Reading a project's past OpenCode conversations into the queue."""

import hashlib
import uuid
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import pyarrow.compute as pc

from memdeck_core.config.scope_ids import local_scope
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import Message
from memdeck_core.episodes.queue import queue_rows
from memdeck_core.episodes.segmenting import stored_among
from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.replay.conversations import conversations
from memdeck_core.replay.transcript import Session, Transcript
from memdeck_core.scopes.catalog import list_scopes
from memdeck_core.scopes.folders import FolderScopes
from memdeck_core.store.arrow import is_in
from memdeck_core.store.spec import Row
from memdeck_core.store.tables.episodes import BACKFILLED, QUEUE
from memdeck_core.store.tables.recalls import RECALLS
from memdeck_core.text.quotes import REDACTED

_Erased = dict[str, list[tuple[str, int]]]
"""For each session, the role and the moment of each turn whose text has been erased."""


@dataclass(frozen=True)
class Unread:
    """What a backfill would add."""

    scope: str
    sessions: dict[str, dict[str, Message]]
    """Oldest first, each with its new messages by digest."""
    problems: list[str]

    @property
    def conversation(self) -> str:
        """A project has one, so that the facts of all its sessions build on each other."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"memdeck:{self.scope}"))

    @property
    def messages(self) -> int:
        return sum(map(len, self.sessions.values()))


def find_unread(deck: Deck, scope: str, progress: Progress = no_progress) -> Unread:
    talks = conversations(deck)
    if talks.problems and not talks.sessions:
        raise NotFoundError(" ".join(talks.problems))
    folder = next((info.directory for info in list_scopes(deck) if info.scope == scope), None)
    sessions = [s for s in talks.sessions.values() if _belongs(deck, s, scope, folder)]
    read, erased, found = _read_already(deck), _erased_turns(deck), {}
    for done, session in enumerate(sorted(sessions, key=lambda s: (s.created, s.id))):
        progress("Reading conversations", done, len(sessions))
        if transcript := talks.transcript(session.id):
            said = _messages(transcript, erased.get(session.id, []))
            if new := {digest: message for digest, message in said if digest not in read}:
                found[session.id] = new
    return Unread(scope, found, list(talks.problems))


def enqueue(deck: Deck, unread: Unread) -> int:
    """Queue the messages at their own times, and say how many. Safe to repeat or to cut short."""
    rows: list[Row] = []
    for session, messages in unread.sessions.items():
        queued = queue_rows(deck, unread.conversation, unread.scope, list(messages.values()))
        own = {"session": session, "flushed": True}
        rows += [{**row, **own, "id": id_} for id_, row in zip(messages, queued, strict=True)]
    if not rows:
        return 0
    with deck.store.writing():
        read = _read_already(deck)
        ids = [row["id"] for row in rows if row["id"] not in read]
        waiting = deck.store.snapshot(QUEUE).read(["id"])["id"].to_pylist()
        new = set(ids) - stored_among(deck, ids).union(waiting)
        deck.store.table(QUEUE).append([row for row in rows if row["id"] in new])
        deck.store.table(BACKFILLED).append([{"id": id_} for id_ in ids])
    return len(new)


def _belongs(deck: Deck, session: Session, scope: str, folder: str | None) -> bool:
    """A child session's "user" is another agent, from whom no facts should be learned."""
    own = session.project_folder
    if session.is_child or not own:
        return False
    return own == folder or scope in (local_scope(own), deck.shared(FolderScopes).of(own))


def _read_already(deck: Deck) -> set[str]:
    return set(deck.store.snapshot(BACKFILLED).read()["id"].to_pylist())


def _messages(
    transcript: Transcript, erased: list[tuple[str, int]]
) -> Iterator[tuple[str, Message]]:
    """What the user and the assistant said, but for a reply that is still being written."""
    barred = {(role, turn.number) for role, at in erased if (turn := transcript.turn_at(at))}
    for turn in transcript.turns:
        for message in (turn.user, *turn.steps) if not turn.is_compaction else ():
            is_whole = message is turn.user or message.completed
            if message.text and is_whole and (message.role, turn.number) not in barred:
                digest = hashlib.sha256(f"{transcript.session.id} {message.id}".encode())
                yield digest.hexdigest()[:32], Message(message.role, message.text, message.created)


def _erased_turns(deck: Deck) -> _Erased:
    """OpenCode keeps what memdeck erased. The blanks in the saved recalls show where it was."""
    recalls, events = deck.store.snapshot(RECALLS).read(), deck.events().rows
    erased: _Erased = defaultdict(list)
    for role, column in (("user", "query"), ("assistant", "reply")):
        blanked = recalls["eventId"].filter(pc.equal(recalls[column], REDACTED)).to_pylist()
        for event in events.filter(is_in(events["id"], blanked)).to_pylist():
            erased[event["sessionID"]].append((role, int(event["timestamp"])))
    return erased

"""Reading a project's past OpenCode conversations into the queue."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass

from memdeck_core.actions.erasure.backfill_blocklist import Blocklist, blocklist_digest
from memdeck_core.adapter.transcripts import Transcript
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import Message
from memdeck_core.episodes.queue import queue_rows
from memdeck_core.episodes.segmenting import stored_among
from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.transcripts import agent_transcripts
from memdeck_core.scopes.catalog import sessions_of
from memdeck_core.store.tables.episodes import BACKFILLED, QUEUE
from memdeck_core.store.tables.spec import Row


@dataclass(frozen=True)
class Unread:
    """What a backfill would add."""

    scope: str
    sessions: dict[str, dict[str, Message]]
    """Oldest first, each with its new messages by digest."""
    unchecked: int
    """Messages left out because an erasure, made since they were said, could not read them."""
    problems: list[str]

    @property
    def conversation(self) -> str:
        """A project has one, so that the facts of all its sessions build on each other."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"memdeck:{self.scope}"))

    @property
    def messages(self) -> int:
        return sum(map(len, self.sessions.values()))


def find_unread(
    deck: Deck, scope: str, progress: Progress = no_progress, *, unchecked: bool = False
) -> Unread:
    """With `unchecked`, also the messages that may hold text which has been erased."""
    talks = agent_transcripts(deck)
    if talks.problems and not talks.sessions:
        raise NotFoundError(" ".join(talks.problems))
    sessions, bars = sessions_of(deck, scope), Blocklist(deck)
    closed, found, left_out = _read_already(deck) | bars.messages, {}, 0
    for done, session in enumerate(sessions):
        progress("Reading conversations", done, len(sessions))
        transcript = talks.transcript(session.id)
        new = (
            {id_: m for id_, m in _messages(transcript) if id_ not in closed} if transcript else {}
        )
        if not unchecked and (until := bars.unchecked_until(session.id)):
            left_out += sum(message.timestamp <= until for message in new.values())
            new = {id_: message for id_, message in new.items() if message.timestamp > until}
        if new:
            found[session.id] = new
    return Unread(scope, found, left_out, list(talks.problems))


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
        read = _read_already(deck) | Blocklist(deck).messages
        ids = [row["id"] for row in rows if row["id"] not in read]
        waiting = deck.store.snapshot(QUEUE).read(["id"])["id"].to_pylist()
        new = set(ids) - stored_among(deck, ids).union(waiting)
        deck.store.table(QUEUE).append([row for row in rows if row["id"] in new])
        deck.store.table(BACKFILLED).append([{"id": id_} for id_ in ids])
    return len(new)


def _read_already(deck: Deck) -> set[str]:
    return set(deck.store.snapshot(BACKFILLED).read()["id"].to_pylist())


def _messages(transcript: Transcript) -> Iterator[tuple[str, Message]]:
    """What the user and the assistant said, but for a reply that is still being written."""
    for turn in transcript.turns:
        for message in (turn.user, *turn.steps) if not turn.is_compaction else ():
            if message.text and (message is turn.user or message.completed):
                said = Message(message.role, message.text, message.created)
                yield blocklist_digest(transcript.session.id, message.id), said

"""The queue of messages: adding to it, filling it from past conversations, and what is due."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.erasure.backfill_blocklist import Blocklist, blocklist_digest
from memdeck_core.adapter.transcripts import Transcript
from memdeck_core.clock import MINUTE
from memdeck_core.config.sections import EpisodeSettings
from memdeck_core.deck import Deck
from memdeck_core.episodes.model import EpisodeMessage
from memdeck_core.episodes.tables import next_sequence, rows_where, set_column
from memdeck_core.errors import NotFoundError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.calls import agent_transcripts
from memdeck_core.scopes.catalog import sessions_of
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.episodes import BACKFILLED, EPISODES, QUEUE
from memdeck_core.store.tables.journal import row_versions_of
from memdeck_core.store.tables.spec import Row, TableSpec

_FEWEST_MESSAGES_DUE_BY_AGE = 5


@dataclass(frozen=True)
class MessageBatch:
    """The oldest queued messages of one conversation, which are due to be cut into episodes."""

    rows: list[Row]
    closed: bool
    """Whether no more messages will join them, so that the last topic is stored too."""
    full: bool
    """Whether the batch is stored even if it is all one topic."""


@dataclass(frozen=True)
class Backfill:
    """The messages of a project's past conversations that have not been read into the queue."""

    scope: str
    sessions: dict[str, dict[str, EpisodeMessage]]
    """The sessions, oldest first, each with its new messages by the digests of their ids."""
    unchecked: int
    """How many messages were left out because a later erasure could not read them."""
    problems: list[str]

    @property
    def conversation(self) -> str:
        """The project's one conversation id, so that its sessions' facts build on each other."""
        return str(uuid.uuid5(uuid.NAMESPACE_URL, f"memdeck:{self.scope}"))

    @property
    def messages(self) -> int:
        """The number of new messages."""
        return sum(len(messages) for messages in self.sessions.values())


# Adding messages


def add_messages(
    deck: Deck,
    conversation: str,
    scope: str,
    messages: Sequence[EpisodeMessage],
    *,
    flushed: bool = False,
) -> None:
    """Queue messages with one durable append. This reads nothing and calls no model."""
    deck.store.table(QUEUE).append(_queue_rows(deck, conversation, scope, messages, flushed))


def flush(deck: Deck, conversation: str | None = None) -> int:
    """Make the queued messages due now, and return their number. A job's lease is not affected."""
    ids = rows_where(deck, QUEUE, conversation=conversation)["id"].to_pylist()
    set_column(deck, QUEUE, ids, "flushed", True)
    return len(ids)


def _queue_rows(
    deck: Deck, conversation: str, scope: str, messages: Sequence[EpisodeMessage], flushed: bool
) -> list[Row]:
    received_at = deck.now()
    return [
        {
            "id": str(uuid.uuid4()),
            "conversation": conversation,
            "scope": scope,
            "role": message.role,
            "text": message.content,
            "timestamp": message.timestamp,
            "receivedAt": received_at,
            "sequence": sequence,
            "flushed": flushed,
        }
        for sequence, message in enumerate(messages, next_sequence())
    ]


# Taking messages out


def due_batch(deck: Deck, queued: pa.Table) -> MessageBatch | None:
    """Return the batch that is due among the queued rows of one conversation, if there is one.

    A batch never spans two scopes or two sessions.
    """
    if not queued.num_rows:
        return None
    settings = deck.settings.own(EpisodeSettings)
    limit = 2 * settings.batch
    in_order = queued.sort_by([("sequence", "ascending"), ("id", "ascending")])
    oldest = in_order[: limit + 1].to_pylist()
    rows = list(takewhile(lambda row: _session_key(row) == _session_key(oldest[0]), oldest))
    if len(rows) > limit:
        return MessageBatch(rows[:limit], closed=False, full=True)
    another_session_follows = len(rows) < len(oldest)
    is_quiet = deck.now() - rows[-1]["receivedAt"] >= settings.quiet_seconds * 1000
    if another_session_follows or is_quiet:
        return MessageBatch(rows, closed=True, full=True)
    flushed = [index for index, row in enumerate(rows) if row["flushed"]]
    if flushed:
        return MessageBatch(rows[: flushed[-1] + 1], closed=True, full=True)
    is_full = len(rows) == limit
    if is_full or _is_worth_examining(rows, settings, deck.now()):
        return MessageBatch(rows, closed=False, full=is_full)
    return None


def drop_stored(deck: Deck) -> None:
    """Drop the queued messages that are in an episode, as after a crash between two commits."""
    stored = _in_episodes(deck, _all_ids(deck, QUEUE))
    if stored:
        deck.store.table(QUEUE).delete(stored)


def _session_key(row: Row) -> tuple[str, str]:
    return row["scope"], row["session"]


def _is_worth_examining(rows: list[Row], settings: EpisodeSettings, now: int) -> bool:
    """Return whether the messages are many enough or old enough to look for a change of topic.

    Those that were examined and left wait for half a batch more, so a long topic costs few calls.
    """
    unexamined = [row for row in rows if not row["examined"]]
    if len(unexamined) < min(len(rows), settings.batch // 2):
        return False
    is_old = 0 < settings.age_minutes * MINUTE < now - rows[0]["timestamp"]
    return len(rows) >= settings.batch or (is_old and len(rows) >= _FEWEST_MESSAGES_DUE_BY_AGE)


def _in_episodes(deck: Deck, message_ids: set[str]) -> set[str]:
    """Return the ids that belong to an episode, even to one that has been deleted."""
    stored: set[str] = set()
    for spec in (EPISODES, row_versions_of(EPISODES)):
        ids = pc.list_flatten(deck.store.snapshot(spec).read(["messageIds"])["messageIds"])
        stored.update(ids.filter(is_in(ids, message_ids)).to_pylist())
    return stored


def _all_ids(deck: Deck, spec: TableSpec) -> set[str]:
    return set(deck.store.snapshot(spec).read(["id"])["id"].to_pylist())


# Reading the agent's past conversations


def find_backfill(
    deck: Deck, scope: str, progress: Progress = no_progress, *, unchecked: bool = False
) -> Backfill:
    """Return the messages that a backfill of the scope would queue.

    With `unchecked`, that includes the messages which may hold text that has been erased.
    """
    transcripts = agent_transcripts(deck)
    if transcripts.problems and not transcripts.sessions:
        raise NotFoundError(" ".join(transcripts.problems))
    sessions = sessions_of(deck, scope)
    blocklist = Blocklist(deck)
    excluded = _all_ids(deck, BACKFILLED) | blocklist.messages
    new_by_session = {}
    left_out = 0
    for done, session in enumerate(sessions):
        progress("Reading conversations", done, len(sessions))
        transcript = transcripts.transcript(session.id)
        if transcript is None:
            continue
        unchecked_until = None if unchecked else blocklist.unchecked_until(session.id)
        new = {}
        for message_id, message in _finished_messages(transcript).items():
            if message_id in excluded:
                continue
            if unchecked_until and message.timestamp <= unchecked_until:
                left_out += 1
            else:
                new[message_id] = message
        if new:
            new_by_session[session.id] = new
    return Backfill(scope, new_by_session, left_out, list(transcripts.problems))


def enqueue_backfill(deck: Deck, backfill: Backfill) -> int:
    """Queue the messages at their own times, and return how many were new.

    This is safe to repeat, and to cut short.
    """
    rows: list[Row] = []
    for session, by_id in backfill.sessions.items():
        messages = list(by_id.values())
        queued = _queue_rows(deck, backfill.conversation, backfill.scope, messages, flushed=True)
        for message_id, row in zip(by_id, queued, strict=True):
            rows.append({**row, "id": message_id, "session": session})
    if not rows:
        return 0
    with deck.store.writing():
        excluded = _all_ids(deck, BACKFILLED) | Blocklist(deck).messages
        ids = [row["id"] for row in rows if row["id"] not in excluded]
        new_ids = set(ids) - _all_ids(deck, QUEUE) - _in_episodes(deck, set(ids))
        deck.store.table(QUEUE).append([row for row in rows if row["id"] in new_ids])
        deck.store.table(BACKFILLED).append([{"id": id_} for id_ in ids])
    return len(new_ids)


def _finished_messages(transcript: Transcript) -> dict[str, EpisodeMessage]:
    """Return what was said, by digest, without compactions and replies still being written."""
    messages = {}
    for turn in transcript.turns:
        if turn.is_compaction:
            continue
        replies = [step for step in turn.steps if step.completed]
        for message in (turn.user, *replies):
            if message.text:
                key = blocklist_digest(transcript.session.id, message.id)
                messages[key] = EpisodeMessage(message.role, message.text, message.created)
    return messages

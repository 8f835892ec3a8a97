"""The tools that keep conversations as episodes and facts.

Their arguments and answers are those of Plast Mem, so that its clients work unchanged.
"""

from __future__ import annotations

from typing import Annotated
from uuid import UUID

from pydantic import ConfigDict, Field

from memdeck_core import episodes, search
from memdeck_core.clock import parse_instant
from memdeck_core.episodes.vocabulary import Detail, Role
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.tool import (
    MOST_RESULTS,
    Arguments,
    Impact,
    Name,
    QueryText,
    Reply,
    ScopeName,
    Text,
    tool,
)

_MOST_FACTS = 1000
_MOST_MESSAGES = 10_000
_YEAR_9999 = 253_370_764_800_000

Millis = Annotated[int, Field(ge=0, lt=_YEAR_9999, description="Milliseconds since the epoch.")]


class LenientArguments(Arguments):
    """Arguments that ignore unknown fields, as Plast Mem does. Its clients send some."""

    model_config = ConfigDict(extra="ignore")


class ConversationArguments(LenientArguments):
    """The arguments of a tool that works on one conversation."""

    conversation_id: UUID

    @property
    def conversation(self) -> str:
        """The conversation's id as the tables hold it."""
        return str(self.conversation_id)


# Adding messages


class NewMessage(LenientArguments):
    """A message as a client sends it. Without a timestamp, it was said just now."""

    role: Role
    content: Text
    timestamp: Millis | None = None


class AddMessageArguments(ConversationArguments):
    """The arguments of `add_message`."""

    message: NewMessage
    scope: ScopeName = None


@tool(AddMessageArguments, Impact.ADDS)
def add_message(caller: Caller, args: AddMessageArguments) -> Reply:
    """Queue one message of a conversation. It becomes part of an episode in the background."""
    _enqueue(caller, args, [args.message], flushed=False)
    return Reply("Queued.")


class AddMessagesArguments(ConversationArguments):
    """The arguments of `benchmark_add_messages`."""

    messages: Annotated[list[NewMessage], Field(min_length=1, max_length=_MOST_MESSAGES)]
    force_process: bool = True
    scope: ScopeName = None


@tool(AddMessagesArguments, Impact.ADDS)
def benchmark_add_messages(caller: Caller, args: AddMessagesArguments) -> Reply:
    """Queue many messages at once, and by default have all of them stored without waiting."""
    _enqueue(caller, args, args.messages, flushed=args.force_process)
    is_due = args.force_process
    if not is_due:
        jobs = episodes.outstanding_jobs(caller.deck, args.conversation)
        is_due = any(job.kind is episodes.JobKind.SEGMENT for job in jobs)
    return Reply.of_json({"accepted": len(args.messages), "enqueued": is_due})


@tool(ConversationArguments, Impact.ADDS)
def benchmark_flush(caller: Caller, args: ConversationArguments) -> Reply:
    """Have a conversation's queued messages stored as episodes without waiting for more."""
    return Reply.of_json({"enqueued": episodes.flush(caller.deck, args.conversation) > 0})


@tool(ConversationArguments, Impact.READS)
def benchmark_job_status(caller: Caller, args: ConversationArguments) -> Reply:
    """Say whether a conversation still has queued messages or unfinished jobs."""
    status = episodes.queue_status(caller.deck, args.conversation)
    data = {
        "messages_pending": status.queued,
        "fence_active": status.is_segmenting,
        "apalis_active": len(status.jobs),
        "failed_jobs": status.failed_count,
        "done": not (status.queued or status.jobs),
    }
    return Reply.of_json(data)


def _enqueue(
    caller: Caller,
    args: AddMessageArguments | AddMessagesArguments,
    sent: list[NewMessage],
    *,
    flushed: bool,
) -> None:
    now = caller.deck.now()
    messages = []
    for message in sent:
        timestamp = now if message.timestamp is None else message.timestamp
        messages.append(episodes.EpisodeMessage(message.role, message.content, timestamp))
    scope = caller.scope(args.scope)
    episodes.add_messages(caller.deck, args.conversation, scope, messages, flushed=flushed)


# Retrieving


class RetrieveFactsArguments(ConversationArguments):
    """The arguments of `context_pre_retrieve`."""

    query: QueryText
    semantic_limit: int = 20
    detail: Detail | None = None
    category: Name | None = None
    as_of: Millis | Name | None = Field(None, description="The facts that held then. ISO 8601 too.")


@tool(RetrieveFactsArguments, Impact.RECALLS)
def context_pre_retrieve(caller: Caller, args: RetrieveFactsArguments) -> Reply:
    """Find a conversation's facts alone, for a system prompt."""
    deck = caller.deck
    facts = _find_facts(caller, args, search.embed_query(deck, args.query))
    episodes.log_retrieval(deck, args.query, facts=[hit.item.id for hit in facts])
    text = episodes.retrieved_markdown(facts, [], "none", deck.now())
    return Reply(text, {"semantic": [hit.to_json() for hit in facts]}, quotes=bool(text))


class RetrieveArguments(RetrieveFactsArguments):
    """The arguments of `retrieve_memory`."""

    episodic_limit: Annotated[int, Field(ge=0)] = 10


@tool(RetrieveArguments, Impact.RECALLS)
def retrieve_memory(caller: Caller, args: RetrieveArguments) -> Reply:
    """Find a conversation's facts and episodes. The episodes that are found get a review later."""
    deck = caller.deck
    query = search.embed_query(deck, args.query)
    fact_hits = _find_facts(caller, args, query)
    limit = min(args.episodic_limit, MOST_RESULTS)
    episode_hits = episodes.find_episodes(deck, query, limit, conversation=args.conversation)
    episodes.log_retrieval(
        deck,
        args.query,
        episodes=[hit.item.id for hit in episode_hits],
        facts=[hit.item.id for hit in fact_hits],
    )
    text = episodes.retrieved_markdown(fact_hits, episode_hits, args.detail or "auto", deck.now())
    data = {
        "semantic": [hit.to_json() for hit in fact_hits],
        "episodic": [hit.to_json() for hit in episode_hits],
    }
    return Reply(text, data, quotes=bool(text))


class RecentArguments(ConversationArguments):
    """The arguments of `recent_memory`."""

    days_limit: Annotated[int, Field(ge=0)] | None = None
    limit: int = 10


@tool(RecentArguments, Impact.READS)
def recent_memory(caller: Caller, args: RecentArguments) -> Reply:
    """List a conversation's latest episodes, newest first."""
    limit = min(max(args.limit, 1), MOST_RESULTS)
    recent = episodes.recent_episodes(caller.deck, args.conversation, limit, args.days_limit)
    text = episodes.recent_markdown(recent, caller.deck.now())
    return Reply(text, {"episodic": [each.to_json() for each in recent]}, quotes=bool(recent))


def _find_facts(
    caller: Caller, args: RetrieveFactsArguments, query: search.Query
) -> list[episodes.ScoredItem[episodes.Fact]]:
    limit = args.semantic_limit if 1 <= args.semantic_limit <= _MOST_FACTS else MOST_RESULTS
    as_of = parse_instant(args.as_of) if isinstance(args.as_of, str) else args.as_of
    return episodes.find_facts(
        caller.deck, query, limit, as_of, conversation=args.conversation, category=args.category
    )

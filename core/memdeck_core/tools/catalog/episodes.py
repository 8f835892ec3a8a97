"""Conversations as memory. The arguments and the answers are Plast Mem's."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated
from uuid import UUID

from pydantic import ConfigDict, Field

from memdeck_core.clock import parse_instant
from memdeck_core.episodes.vocabulary import Detail, Role
from memdeck_core.tools.fields import MOST_RESULTS, Name, Query, Scope, Text
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.episodes.model import Fact
    from memdeck_core.episodes.retrieval import Scored
    from memdeck_core.search.query import Query as Embedded
    from memdeck_core.tools.caller import Caller

_MOST_FACTS = 1000
_MOST_MESSAGES = 10_000
_YEAR_9999 = 253_370_764_800_000

Millis = Annotated[int, Field(ge=0, lt=_YEAR_9999, description="Milliseconds since the epoch.")]


class Lenient(Arguments):
    """Plast Mem passes over fields that it does not know, and its clients send some."""

    model_config = ConfigDict(extra="ignore")


class Conversation(Lenient):
    conversation_id: UUID

    @property
    def conversation(self) -> str:
        return str(self.conversation_id)


class Said(Lenient):
    role: Role
    content: Text
    timestamp: Millis | None = None


class AddMessage(Conversation):
    message: Said
    scope: Scope = None


class AddMessages(Conversation):
    messages: Annotated[list[Said], Field(min_length=1, max_length=_MOST_MESSAGES)]
    force_process: bool = True
    scope: Scope = None


class PreRetrieve(Conversation):
    query: Query
    semantic_limit: int = 20
    detail: Detail | None = None
    category: Name | None = None
    as_of: Millis | Name | None = Field(None, description="The facts that held then. ISO 8601 too.")


class Retrieve(PreRetrieve):
    episodic_limit: Annotated[int, Field(ge=0)] = 10


class Recent(Conversation):
    days_limit: Annotated[int, Field(ge=0)] | None = None
    limit: int = 10


@tool(AddMessage, Impact.ADDS)
def add_message(caller: Caller, given: AddMessage) -> Reply:
    """Queue one message of a conversation. It becomes part of an episode in the background."""
    _queue(caller, given, [given.message], flushed=False)
    return Reply("Queued.")


@tool(Retrieve, Impact.RECALLS)
def retrieve_memory(caller: Caller, given: Retrieve) -> Reply:
    """Find a conversation's facts and episodes. The episodes that are found get a review later."""
    from memdeck_core.episodes import markdown
    from memdeck_core.episodes.retrieval import find_episodes
    from memdeck_core.episodes.retrieval_log import log_retrieval
    from memdeck_core.search.query import embed_query

    deck, limit = caller.deck, min(given.episodic_limit, MOST_RESULTS)
    query = embed_query(deck, given.query)
    facts = _facts(caller, given, query)
    episodes = find_episodes(deck, query, limit, conversation=given.conversation)
    log_retrieval(deck, given.query, [e.item.id for e in episodes], [f.item.id for f in facts])
    text = markdown.retrieved(facts, episodes, given.detail or "auto", deck.now())
    data = {"semantic": [f.to_json() for f in facts], "episodic": [e.to_json() for e in episodes]}
    return Reply(text, data, quotes=bool(text))


@tool(PreRetrieve, Impact.RECALLS)
def context_pre_retrieve(caller: Caller, given: PreRetrieve) -> Reply:
    """Find a conversation's facts alone, for a system prompt."""
    from memdeck_core.episodes import markdown
    from memdeck_core.episodes.retrieval_log import log_retrieval
    from memdeck_core.search.query import embed_query

    facts = _facts(caller, given, embed_query(caller.deck, given.query))
    log_retrieval(caller.deck, given.query, facts=[fact.item.id for fact in facts])
    text = markdown.retrieved(facts, [], "none", caller.deck.now())
    return Reply(text, {"semantic": [fact.to_json() for fact in facts]}, quotes=bool(text))


@tool(Recent, Impact.READS)
def recent_memory(caller: Caller, given: Recent) -> Reply:
    """List a conversation's latest episodes, newest first."""
    from memdeck_core.episodes import markdown
    from memdeck_core.episodes.retrieval import recent_episodes

    limit = min(max(given.limit, 1), MOST_RESULTS)
    episodes = recent_episodes(caller.deck, given.conversation, limit, given.days_limit)
    data = {"episodic": [episode.to_json() for episode in episodes]}
    return Reply(markdown.recent(episodes, caller.deck.now()), data, quotes=bool(episodes))


@tool(AddMessages, Impact.ADDS)
def benchmark_add_messages(caller: Caller, given: AddMessages) -> Reply:
    """Queue many messages at once, and by default have all of them stored without waiting."""
    from memdeck_core.episodes.jobs import Kind, outstanding

    _queue(caller, given, given.messages, flushed=given.force_process)
    jobs = outstanding(caller.deck, given.conversation)
    enqueued = given.force_process or any(job.kind is Kind.SEGMENT for job in jobs)
    return Reply.of_json({"accepted": len(given.messages), "enqueued": enqueued})


@tool(Conversation, Impact.ADDS)
def benchmark_flush(caller: Caller, given: Conversation) -> Reply:
    """Have a conversation's queued messages stored as episodes without waiting for more."""
    from memdeck_core.episodes.queue import flush

    return Reply.of_json({"enqueued": flush(caller.deck, given.conversation) > 0})


@tool(Conversation, Impact.READS)
def benchmark_job_status(caller: Caller, given: Conversation) -> Reply:
    """Say whether a conversation still has queued messages or unfinished jobs."""
    from memdeck_core.episodes.status import status

    found = status(caller.deck, given.conversation)
    return Reply.of_json(
        {
            "messages_pending": found.queued,
            "fence_active": found.is_fenced,
            "apalis_active": len(found.jobs),
            "failed_jobs": sum(state.has_failed for state in found.jobs.values()),
            "done": not (found.queued or found.jobs),
        }
    )


def _queue(
    caller: Caller, given: AddMessage | AddMessages, said: list[Said], *, flushed: bool
) -> None:
    from memdeck_core.episodes.model import Message
    from memdeck_core.episodes.queue import add_messages

    now = caller.deck.now()
    messages = [
        Message(m.role, m.content, now if m.timestamp is None else m.timestamp) for m in said
    ]
    add_messages(
        caller.deck, given.conversation, caller.scope(given.scope), messages, flushed=flushed
    )


def _facts(caller: Caller, given: PreRetrieve, query: Embedded) -> list[Scored[Fact]]:
    from memdeck_core.episodes.retrieval import find_facts

    limit = given.semantic_limit if 1 <= given.semantic_limit <= _MOST_FACTS else MOST_RESULTS
    as_of = parse_instant(given.as_of) if isinstance(given.as_of, str) else given.as_of
    wanted = {"conversation": given.conversation, "category": given.category}
    return find_facts(caller.deck, query, limit, as_of, **wanted)

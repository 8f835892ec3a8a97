"""The REST routes that take conversations, and give episodes and facts.

They are those of Plast Mem, so that its clients work unchanged. The docstrings of the routes and
of their models appear in the OpenAPI document.
"""

from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any
from uuid import UUID

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel

from memdeck.serve.guard import Authorized
from memdeck_core import tools
from memdeck_core.errors import BadInputError
from memdeck_core.text import printable


class _PlainErrorRoute(APIRoute):
    """A route that answers bad input with a 400 in plain text, as these clients expect."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except RequestValidationError as error:
                cause = str(tools.ArgumentsError.from_pydantic(error.errors()))
            except BadInputError as error:
                cause = str(error)
            return PlainTextResponse(printable(cause), 400)

        return handle


class MarkdownResponse(PlainTextResponse):
    """A response whose body is Markdown."""

    media_type = "text/markdown"


class MessageResponse(BaseModel):
    """One message of an episode."""

    role: str
    content: str
    timestamp: datetime


class EpisodeResponse(BaseModel):
    """A stretch of conversation about one topic, with its summary."""

    id: str
    conversation_id: str
    scope: str
    messages: list[MessageResponse]
    title: str
    summary: str
    stability: float
    difficulty: float
    surprise: float
    made_by: str
    start_at: datetime
    end_at: datetime
    created_at: datetime
    last_reviewed_at: datetime
    consolidated_at: datetime | None


class ScoredEpisodeResponse(EpisodeResponse):
    """An episode that a query found."""

    score: float


class ScoredFactResponse(BaseModel):
    """A fact that a query found."""

    id: str
    conversation_id: str
    scope: str
    category: str
    fact: str
    keywords: list[str]
    source_episodic_ids: list[str]
    replaces: list[str]
    valid_at: datetime
    invalid_at: datetime | None
    score: float


class RetrieveResponse(BaseModel):
    """The facts and the episodes that a query found, best first."""

    semantic: list[ScoredFactResponse]
    episodic: list[ScoredEpisodeResponse]


class FlushResponse(BaseModel):
    """Whether there are now messages that are due to become episodes."""

    enqueued: bool


class AddMessagesResponse(FlushResponse):
    """How many messages were queued, and whether any are due to become episodes."""

    accepted: int


class JobStatusResponse(BaseModel):
    """How far the work on a conversation has got. `apalis_active` counts its unfinished jobs."""

    messages_pending: int
    fence_active: bool
    apalis_active: int
    failed_jobs: int
    done: bool


episode_router = APIRouter(
    prefix="/api/v0",
    tags=["episodes"],
    route_class=_PlainErrorRoute,
    responses={
        400: {"description": "A field is missing or unusable.", "content": {"text/plain": {}}}
    },
)


@episode_router.post("/add_message", response_class=Response)
def add_message(caller: Authorized, body: tools.AddMessageArguments) -> None:
    """Queue a message. It is on disk when this answers, which waits for no model."""
    tools.run_tool(caller, tools.add_message, body)


@episode_router.post("/retrieve_memory", response_class=MarkdownResponse)
def retrieve_memory(caller: Authorized, body: tools.RetrieveArguments) -> str:
    """Find facts and episodes. The text is data: fence it before it goes to a model."""
    return tools.run_tool(caller, tools.retrieve_memory, body).text


@episode_router.post("/retrieve_memory/raw", response_model=RetrieveResponse)
def retrieve_memory_raw(caller: Authorized, body: tools.RetrieveArguments) -> Any:
    """Find facts and episodes, and return them as JSON."""
    return tools.run_tool(caller, tools.retrieve_memory, body).data


@episode_router.post("/context_pre_retrieve", response_class=MarkdownResponse)
def context_pre_retrieve(caller: Authorized, body: tools.RetrieveFactsArguments) -> str:
    """Find facts alone. This queues no review."""
    return tools.run_tool(caller, tools.context_pre_retrieve, body).text


@episode_router.post("/recent_memory", response_class=MarkdownResponse)
def recent_memory(caller: Authorized, body: tools.RecentArguments) -> str:
    """List the latest episodes, newest first."""
    return tools.run_tool(caller, tools.recent_memory, body).text


@episode_router.post("/recent_memory/raw", response_model=list[EpisodeResponse])
def recent_memory_raw(caller: Authorized, body: tools.RecentArguments) -> Any:
    """List the latest episodes as JSON, newest first."""
    return tools.run_tool(caller, tools.recent_memory, body).data["episodic"]


@episode_router.post("/benchmark/add_messages", response_model=AddMessagesResponse)
def add_messages(caller: Authorized, body: tools.AddMessagesArguments) -> Any:
    """Queue many messages at once."""
    return tools.run_tool(caller, tools.benchmark_add_messages, body).data


@episode_router.post("/benchmark/flush", response_model=FlushResponse)
def flush(caller: Authorized, body: tools.ConversationArguments) -> Any:
    """Have the queued messages stored as episodes, without waiting for more."""
    return tools.run_tool(caller, tools.benchmark_flush, body).data


@episode_router.get("/benchmark/job_status", response_model=JobStatusResponse)
def job_status(caller: Authorized, conversation_id: UUID) -> Any:
    """Say whether the conversation still has queued messages or unfinished jobs."""
    arguments = tools.ConversationArguments(conversation_id=conversation_id)
    return tools.run_tool(caller, tools.benchmark_job_status, arguments).data

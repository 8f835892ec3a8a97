"""Plast Mem's routes: conversations in, episodes and facts out."""

from collections.abc import Callable, Coroutine
from datetime import datetime
from typing import Any
from uuid import UUID

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.routing import APIRoute
from pydantic import BaseModel

from memdeck.serve.callers import Authorized
from memdeck_core.errors import BadInputError
from memdeck_core.text import printable
from memdeck_core.tools import (
    AddMessage,
    AddMessages,
    ArgumentsError,
    Conversation,
    PreRetrieve,
    Recent,
    Retrieve,
    benchmark_add_messages,
    benchmark_flush,
    benchmark_job_status,
    run_tool,
)
from memdeck_core.tools import add_message as tools_add_message
from memdeck_core.tools import context_pre_retrieve as tools_context_pre_retrieve
from memdeck_core.tools import recent_memory as tools_recent_memory
from memdeck_core.tools import retrieve_memory as tools_retrieve_memory


class _PlainBadInput(APIRoute):
    """These routes' clients expect bad input to be a 400 in plain text."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def handle(request: Request) -> Response:
            try:
                return await handler(request)
            except RequestValidationError as error:
                cause = str(ArgumentsError.from_pydantic(error.errors()))
            except BadInputError as error:
                cause = str(error)
            return PlainTextResponse(printable(cause), 400)

        return handle


class Markdown(PlainTextResponse):
    media_type = "text/markdown"


class Message(BaseModel):
    role: str
    content: str
    timestamp: datetime


class Episode(BaseModel):
    id: str
    conversation_id: str
    scope: str
    messages: list[Message]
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


class ScoredEpisode(Episode):
    score: float


class ScoredFact(BaseModel):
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


class Retrieved(BaseModel):
    semantic: list[ScoredFact]
    episodic: list[ScoredEpisode]


class Flushed(BaseModel):
    enqueued: bool


class Accepted(Flushed):
    accepted: int


class JobStatus(BaseModel):
    messages_pending: int
    fence_active: bool
    apalis_active: int
    failed_jobs: int
    done: bool


router = APIRouter(
    prefix="/api/v0",
    tags=["episodes"],
    route_class=_PlainBadInput,
    responses={
        400: {"description": "A field is missing or unusable.", "content": {"text/plain": {}}}
    },
)


@router.post("/add_message", response_class=Response)
def add_message(caller: Authorized, body: AddMessage) -> None:
    """The message is on disk when this answers. It waits for no model."""
    run_tool(caller, tools_add_message, body)


@router.post("/retrieve_memory", response_class=Markdown)
def retrieve_memory(caller: Authorized, body: Retrieve) -> str:
    """Facts and episodes. The text is data: fence it before it goes to a model."""
    return run_tool(caller, tools_retrieve_memory, body).text


@router.post("/retrieve_memory/raw", response_model=Retrieved)
def retrieve_memory_raw(caller: Authorized, body: Retrieve) -> Any:
    return run_tool(caller, tools_retrieve_memory, body).data


@router.post("/context_pre_retrieve", response_class=Markdown)
def context_pre_retrieve(caller: Authorized, body: PreRetrieve) -> str:
    """Facts alone. It queues no review."""
    return run_tool(caller, tools_context_pre_retrieve, body).text


@router.post("/recent_memory", response_class=Markdown)
def recent_memory(caller: Authorized, body: Recent) -> str:
    return run_tool(caller, tools_recent_memory, body).text


@router.post("/recent_memory/raw", response_model=list[Episode])
def recent_memory_raw(caller: Authorized, body: Recent) -> Any:
    return run_tool(caller, tools_recent_memory, body).data["episodic"]


@router.post("/benchmark/add_messages", response_model=Accepted)
def add_messages(caller: Authorized, body: AddMessages) -> Any:
    return run_tool(caller, benchmark_add_messages, body).data


@router.post("/benchmark/flush", response_model=Flushed)
def flush(caller: Authorized, body: Conversation) -> Any:
    return run_tool(caller, benchmark_flush, body).data


@router.get("/benchmark/job_status", response_model=JobStatus)
def job_status(caller: Authorized, conversation_id: UUID) -> Any:
    given = Conversation(conversation_id=conversation_id)
    return run_tool(caller, benchmark_job_status, given).data

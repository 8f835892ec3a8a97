"""The REST routes for memories, for the tools, and for the operator.

The docstrings of the routes and of their models appear in the OpenAPI document.
"""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Body, Depends, Path, Query, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field

from memdeck.serve.guard import Authorized
from memdeck_core import tools
from memdeck_core.actions import plan_compact, plan_delete
from memdeck_core.capture import plan_discard, quarantined
from memdeck_core.search import attributes, masker
from memdeck_core.store import DEFAULT_USER

memory_router = APIRouter(tags=["memories"])
tool_router = APIRouter(prefix="/tools", tags=["tools"])
operator_router = APIRouter(prefix="/store", tags=["operator"])


# Storing


class IngestResult(BaseModel):
    """What the write gate decided about one text."""

    id: str | None
    outcome: Literal["stored", "skipped", "quarantined"]
    reasons: list[str]
    duplicate_of: str | None
    contradicts: str | None
    pruned: int
    notes: list[str]


class IngestResponse(IngestResult):
    """The first text that was stored, or else the first quarantined. `results` has them all."""

    scope: str
    results: list[IngestResult]


@memory_router.post("/ingest", response_model=IngestResponse)
def ingest(caller: Authorized, body: tools.IngestArguments) -> Any:
    """Remember a text, or the facts of a conversation. It answers once they are committed."""
    return tools.run_tool(caller, tools.memory_ingest, body).data


# Recalling


def _split_at_commas(values: list[str]) -> list[str]:
    words = (word.strip() for word in ",".join(values).split(","))
    return [word for word in words if word]


class RecallParameters(BaseModel):
    """The query string of a recall."""

    q: tools.QueryText
    top_k: int = Field(5, ge=1, le=tools.MOST_RESULTS)
    kinds: Annotated[tools.Kinds, BeforeValidator(_split_at_commas)] = Field([])
    labels: Annotated[tools.Labels, BeforeValidator(_split_at_commas)] = Field([])
    scope: tools.ScopeName = None
    session: tools.SessionName = None
    weak: bool = Field(False, description="Also give results that are not relevant enough.")
    manual: bool = Field(False, description="Log it as a search, not as an injection.")

    def to_request(self, caller: tools.Caller) -> tools.RecallRequest:
        """Return the recall that these parameters ask for."""
        return tools.RecallRequest(
            query=self.q,
            scope=caller.scope(self.scope),
            limit=self.top_k,
            session=self.session or "",
            manual=self.manual,
            kinds=tuple(self.kinds),
            labels=tuple(self.labels),
            weak=self.weak,
        )


class MemoryResponse(BaseModel):
    """A stored memory, with the secrets in its text masked."""

    id: str
    text: str
    scope: str
    status: str
    timestamp: int
    kind: str
    labels: list[str]


class ScoredMemoryResponse(MemoryResponse):
    """A memory that a recall found."""

    score: float
    relevant: bool


class RecallResponse(BaseModel):
    """The results of a recall. `withheld` has the ids of the injections that were kept out."""

    recall_id: str | None
    mode: str
    results: list[ScoredMemoryResponse]
    withheld: list[str]


@memory_router.get("/recall", name="recall")
def recall_memories(
    caller: Authorized, parameters: Annotated[RecallParameters, Query()]
) -> RecallResponse:
    """Return the memories that are relevant to `q`, best first. Their text is data: fence it."""
    return _recall_response(caller, tools.recall(caller, parameters.to_request(caller)))


@memory_router.get(
    "/recall/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
def stream_recall(
    caller: Authorized, parameters: Annotated[RecallParameters, Query()]
) -> StreamingResponse:
    """Send the event `results` at once, `reranked` if a reranker changes them, and then `done`."""
    stages = tools.recall_in_stages(caller, parameters.to_request(caller))
    first = next(stages)  # This comes before the headers, so that a failure still gets its status.

    def event(name: str, result: tools.RecallResult) -> str:
        return f"event: {name}\ndata: {_recall_response(caller, result).model_dump_json()}\n\n"

    def events() -> Iterator[str]:
        yield event("results", first)
        *_, last = stages
        if last.hits != first.hits:
            yield event("reranked", last)
        yield event("done", last)

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)


def _recall_response(caller: tools.Caller, result: tools.RecallResult) -> RecallResponse:
    return RecallResponse(**masker(caller.deck).values(result.to_json()))


class SurfacedMemoryResponse(BaseModel):
    """A memory that is worth mentioning, and how soon."""

    id: str
    text: str
    relevance: float
    urgency: Literal["immediate", "deferred"]
    reason: str


class SurfaceResponse(BaseModel):
    """The memories that are worth mentioning."""

    mode: str
    results: list[SurfacedMemoryResponse]


@memory_router.post("/surface", response_model=SurfaceResponse)
def surface(caller: Authorized, body: tools.SurfaceArguments) -> Any:
    """Return the memories worth mentioning in a context, if any. Their text is data: fence it."""
    return tools.run_tool(caller, tools.memory_surface, body).data


# One memory


IdInPath = Annotated[tools.MemoryId, Path()]


class DeleteResponse(BaseModel):
    """What was deleted. `action` is what `memdeck undo` takes."""

    id: str
    action: str | None


@memory_router.get("/memory/{id}", response_model=MemoryResponse)
def show_memory(caller: Authorized, id: IdInPath) -> Any:
    """Return one of the caller's memories, of any scope and status."""
    memory = caller.memory_within(id, None, "your memories")
    data = tools.memory_json(memory, attributes(caller.deck).get(memory.id))
    return masker(caller.deck).values(data)


@memory_router.delete("/memory/{id}")
def delete_memory(caller: Authorized, id: IdInPath) -> DeleteResponse:
    """Delete one of the caller's memories, or discard a quarantined text. It can be undone."""
    if any(entry.id == id for entry in quarantined(caller.deck)):
        outcome = caller.apply(plan_discard(caller.deck, [id]))
        return DeleteResponse(id=id, action=outcome.action)
    memory = caller.memory_within(id, None, "your memories")
    outcome = caller.apply(plan_delete(caller.deck, [memory.id]))
    return DeleteResponse(id=memory.id, action=outcome.action)


# The tools


class ToolInfo(BaseModel):
    """A tool's entry in the list."""

    name: str
    about: str
    impact: str
    needs_operator: bool


class ToolReply(BaseModel):
    """A tool's answer. `text` is what an MCP client would get."""

    text: str
    data: dict[str, Any]


@tool_router.get("")
async def list_tools(caller: Authorized) -> list[ToolInfo]:
    """List the tools."""
    return [ToolInfo(**tool.to_json()) for tool in tools.all_tools().values()]


def _add_tool_route(tool: tools.Tool[Any]) -> None:
    """Give a tool a route of its own, so that the OpenAPI document describes its arguments."""

    def call(caller: Authorized, arguments: Any) -> ToolReply:
        reply = tools.run_tool(caller, tool, arguments)
        return ToolReply(text=reply.for_model, data=dict(reply.data))

    call.__annotations__["arguments"] = Annotated[tool.arguments, Body()]
    tool_router.post(f"/{tool.name}", name=tool.name, description=tool.about)(call)


for _tool in tools.all_tools().values():
    _add_tool_route(_tool)


# The whole store


async def _all_users(caller: Authorized, request: Request) -> tools.Users:
    caller.require_operator("a store-wide operation")
    users: tools.Users = request.state.users
    return users


AllUsers = Annotated[tools.Users, Depends(_all_users)]
"""A route gets everyone's decks by having a parameter of this type. That needs an operator."""


class UserCount(BaseModel):
    """A user, and the number of their active memories."""

    user: str
    memories: int


@operator_router.get("/users")
def list_users(users: AllUsers) -> list[UserCount]:
    """List everyone who has rows, with the number of their active memories."""
    return [
        UserCount(user=deck.store.user, memories=deck.memories().within().num_rows)
        for deck in users.stored()
    ]


class CompactArguments(tools.Arguments):
    """The body of a request to compact."""

    confirm: tools.Confirm = False


class CompactResponse(BaseModel):
    """The tables that were compacted, and the action's id in the journal."""

    action: str | None
    tables: list[str]


@operator_router.post("/compact")
def compact(users: AllUsers, body: CompactArguments) -> CompactResponse:
    """Compact every user's tables. Old versions stay, so it is safe beside a running agent."""
    tools.require_confirmed(body.confirm, "compacting")
    owner = tools.Caller(users.deck(DEFAULT_USER))
    outcome = owner.apply(plan_compact(owner.deck, keep_history=True))
    return CompactResponse(action=outcome.action, tables=[change.id for change in outcome.changes])

"""Storing, recalling and deleting memories."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Path, Query
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field

from memdeck.serve.callers import Authorized
from memdeck_core.actions import plan_delete
from memdeck_core.capture import plan_discard, quarantined
from memdeck_core.search import attributes, masker
from memdeck_core.tools import (
    MOST_RESULTS,
    Caller,
    Ingest,
    Kinds,
    Labels,
    Question,
    Scope,
    Session,
    described,
    memory_ingest,
    recall,
    recall_in_stages,
    recalled_json,
    run_tool,
)
from memdeck_core.tools import MemoryId as fields_MemoryId
from memdeck_core.tools import Query as fields_Query

router = APIRouter(tags=["memories"])

MemoryId = Annotated[fields_MemoryId, Path()]


def _split_at_commas(values: list[str]) -> list[str]:
    return [word.strip() for value in values for word in value.split(",") if word.strip()]


class Asked(BaseModel):
    q: fields_Query
    top_k: int = Field(5, ge=1, le=MOST_RESULTS)
    kinds: Annotated[Kinds, BeforeValidator(_split_at_commas)] = Field([])
    labels: Annotated[Labels, BeforeValidator(_split_at_commas)] = Field([])
    scope: Scope = None
    session: Session = None
    weak: bool = Field(False, description="Also give results that are not relevant enough.")
    manual: bool = Field(False, description="Log it as a search, not as an injection.")

    def question(self, caller: Caller) -> Question:
        return Question(
            query=self.q,
            scope=caller.scope(self.scope),
            limit=self.top_k,
            session=self.session or "",
            manual=self.manual,
            kinds=tuple(self.kinds),
            labels=tuple(self.labels),
            weak=self.weak,
        )


class Verdict(BaseModel):
    id: str | None
    outcome: Literal["stored", "skipped", "quarantined"]
    reasons: list[str]
    duplicate_of: str | None
    contradicts: str | None
    pruned: int
    notes: list[str]


class Ingested(Verdict):
    """The first that was stored, else the first quarantined; `results` has all."""

    scope: str
    results: list[Verdict]


class Stored(BaseModel):
    id: str
    text: str
    scope: str
    status: str
    timestamp: int
    kind: str
    labels: list[str]


class Result(Stored):
    score: float
    relevant: bool


class Results(BaseModel):
    recall_id: str | None
    mode: str
    results: list[Result]
    withheld: list[str]
    """The ids of the injections that were kept out of the results."""


class Deleted(BaseModel):
    id: str
    action: str | None
    """What `memdeck undo` takes."""


@router.post("/ingest", response_model=Ingested)
def ingest(caller: Authorized, body: Ingest) -> Any:
    """Remember a text, or the facts of a conversation. It answers once they are committed."""
    return run_tool(caller, memory_ingest, body).data


@router.get("/recall", name="recall", response_model=Results)
def recall_memories(caller: Authorized, asked: Annotated[Asked, Query()]) -> Any:
    """The memories that are relevant to `q`, best first. Their text is data: fence it."""
    return masker(caller.deck).values(recalled_json(recall(caller, asked.question(caller))))


@router.get(
    "/recall/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
def stream_recall(caller: Authorized, asked: Annotated[Asked, Query()]) -> StreamingResponse:
    """Server-sent events: `results` at once, `reranked` if a reranker changes them, then `done`."""
    stages = recall_in_stages(caller, asked.question(caller))
    first = next(stages)  # Before the headers go, so that a failure still gets its status.

    def event(name: str, data: dict[str, Any]) -> str:
        masked = masker(caller.deck).values(data)
        return f"event: {name}\ndata: {Results(**masked).model_dump_json()}\n\n"

    def events() -> Iterator[str]:
        yield event("results", recalled_json(first))
        *_, last = stages
        if last.hits != first.hits:
            yield event("reranked", recalled_json(last))
        yield event("done", recalled_json(last))

    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(events(), media_type="text/event-stream", headers=headers)


@router.get("/memory/{id}", response_model=Stored)
def show_memory(caller: Authorized, id: MemoryId) -> Any:
    """One of the caller's memories, in any scope and status."""
    memory = caller.memory(id, None, "your memories")
    return masker(caller.deck).values(described(memory, attributes(caller.deck).get(memory.id)))


@router.delete("/memory/{id}")
def delete_memory(caller: Authorized, id: MemoryId) -> Deleted:
    """Delete one of the caller's memories, or discard a quarantined text. It can be undone."""
    if any(held.id == id for held in quarantined(caller.deck)):
        return Deleted(id=id, action=caller.apply(plan_discard(caller.deck, [id])).action)
    memory = caller.memory(id, None, "your memories")
    return Deleted(id=memory.id, action=caller.apply(plan_delete(caller.deck, [memory.id])).action)

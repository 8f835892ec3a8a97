"""Proactive surfacing."""

from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from memdeck.serve.callers import Authorized
from memdeck_core.tools import Ambient, memory_surface, run_tool

router = APIRouter(tags=["memories"])


class Mention(BaseModel):
    id: str
    text: str
    relevance: float
    urgency: Literal["immediate", "deferred"]
    reason: str


class Mentions(BaseModel):
    mode: str
    results: list[Mention]


@router.post("/surface", response_model=Mentions)
def surface(caller: Authorized, body: Ambient) -> Any:
    """The memories worth mentioning in a context, or none. Their text is data: fence it."""
    return run_tool(caller, memory_surface, body).data

"""The HTTP server: REST and MCP, behind one guard."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

from fastapi import APIRouter, FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.routing import Route

from memdeck.serve import routes
from memdeck.serve.callers import caller_of
from memdeck.serve.guard import OPEN_PATH, Guard
from memdeck.serve.mcp_server import Context, mcp_server
from memdeck.serve.problems import DOCUMENTED, answer_with_problems
from memdeck.serve.tokens import Revocations, Tokens
from memdeck.serve.worker import working
from memdeck_core.config import ServerLimits
from memdeck_core.deck import Deck
from memdeck_core.discovery import members
from memdeck_core.tools import Caller, Users

MCP_PATH = "/mcp"


def create_app(deck: Deck, tokens: Tokens, *, rest: bool = True) -> FastAPI:
    """With `rest` off it serves MCP alone."""
    limits, users = deck.settings.own(ServerLimits), Users(deck)
    # With no sessions, every call stands on its own token.
    sessions = StreamableHTTPSessionManager(
        mcp_server(_mcp_caller),
        json_response=True,
        stateless=True,
        max_request_body_size=limits.body_bytes,
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        users.stored()  # Their work may have been waiting since the last run.
        with working(users.opened):
            async with sessions.run():
                yield {"users": users}

    app = FastAPI(
        title="memdeck",
        version=version("memdeck"),
        summary="A coding agent's long-term memory.",
        lifespan=lifespan,
        docs_url=None,  # A browser would send no token, and the page loads scripts from elsewhere.
        redoc_url=None,
        routes=[Route(MCP_PATH, StreamableHTTPASGIApp(sessions))],
    )
    revocations = Revocations(deck.settings.places)
    app.add_middleware(Guard, tokens=tokens, revocations=revocations, limits=limits)
    answer_with_problems(app)
    app.get(OPEN_PATH)(healthz)
    for router in members(routes) if rest else ():
        if isinstance(router, APIRouter):
            app.include_router(router, responses=DOCUMENTED)
    return app


async def healthz() -> dict[str, str]:
    """Answers once the server is up. It needs no token."""
    return {"status": "ok"}


async def _mcp_caller(context: Context) -> Caller:
    assert isinstance(context.request, Request)
    return await caller_of(context.request)

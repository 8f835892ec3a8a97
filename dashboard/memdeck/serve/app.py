"""Building and running the HTTP server, which offers REST and MCP behind one guard."""

import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import FastAPI
from mcp.server.streamable_http_manager import StreamableHTTPASGIApp, StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.routing import Route

from memdeck.serve.episode_routes import episode_router
from memdeck.serve.errors import ERROR_RESPONSES, add_error_handlers
from memdeck.serve.guard import HEALTH_PATH, Guard, caller_of
from memdeck.serve.mcp_server import McpContext, create_mcp_server
from memdeck.serve.routes import memory_router, operator_router, tool_router
from memdeck.serve.tokens import Revocations, Tokens
from memdeck.serve.workers import running_workers
from memdeck_core.config import ServerLimits
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.tools import Caller, Users

MCP_PATH = "/mcp"
ROUTERS = (episode_router, memory_router, operator_router, tool_router)

_SECONDS_TO_FINISH = 10


def create_app(deck: Deck, tokens: Tokens, *, rest: bool = True) -> FastAPI:
    """Return the app that serves the deck's store. With `rest` off, it serves MCP alone."""
    limits = deck.settings.own(ServerLimits)
    users = Users(deck)
    mcp_sessions = StreamableHTTPSessionManager(
        create_mcp_server(deck.settings, _mcp_caller),
        json_response=True,
        stateless=True,  # Thus every call needs its own token.
        max_request_body_size=limits.body_bytes,
    )

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[dict[str, Any]]:
        users.stored()  # This opens everyone's deck, as work may be waiting since the last run.
        with running_workers(users.opened):
            async with mcp_sessions.run():
                yield {"users": users}

    app = FastAPI(
        title="memdeck",
        version=version("memdeck"),
        summary="A coding agent's long-term memory.",
        lifespan=lifespan,
        docs_url=None,  # A browser would send no token, and the page loads scripts from elsewhere.
        redoc_url=None,
        routes=[Route(MCP_PATH, StreamableHTTPASGIApp(mcp_sessions))],
    )
    revocations = Revocations(deck.settings.places)
    app.add_middleware(Guard, users=users, tokens=tokens, revocations=revocations, limits=limits)
    add_error_handlers(app)
    app.add_api_route(HEALTH_PATH, healthz)
    if rest:
        for router in ROUTERS:
            app.include_router(router, responses=ERROR_RESPONSES)
    return app


def http_server(app: FastAPI) -> uvicorn.Server:
    """Return a server for the app. Start it with `.run([listener])`."""
    config = uvicorn.Config(
        app,
        access_log=False,  # That would record every query, where no erasure could remove it.
        log_level="warning",
        ws="none",
        lifespan="on",
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    return uvicorn.Server(config)


def bind(host: str, port: int) -> socket.socket:
    """Return a listening socket.

    Binding before the server starts makes a taken port one message, and lets port 0 be announced.
    """
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise RefusedError(
            f"Could not listen on {host}, port {port}: {getattr(error, 'strerror', error)}.",
            "Choose another with --port or --host.",
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    """Return the URL at which a socket listens."""
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def healthz() -> dict[str, str]:
    """Answer once the server is up. This needs no token."""
    return {"status": "ok"}


async def _mcp_caller(context: McpContext) -> Caller:
    assert isinstance(context.request, Request)
    return await caller_of(context.request)

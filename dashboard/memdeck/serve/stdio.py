"""MCP over standard input and output, for one local client."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread
from mcp.server.stdio import stdio_server

from memdeck.serve.mcp_server import Context, mcp_server
from memdeck.serve.worker import working
from memdeck_core.errors import MemdeckError

if TYPE_CHECKING:
    from memdeck_core.deck import Deck
    from memdeck_core.tools import Caller

_log = logging.getLogger(__name__)

_SECONDS_FOR_THE_HANDSHAKE = 0.5
"""Importing Lance any sooner would hold up the list of tools."""


def serve_stdio(open_deck: Callable[[], Deck]) -> None:
    """Serve until standard input ends. Listing the tools does not wait for the store.

    While the store is refused, each call answers with the reason. If it is still refused at the
    end, that error is raised.
    """
    with ExitStack() as running:
        opener = _Opener(open_deck, running)
        anyio.run(_serve, opener)
        opener.caller()


class _Opener:
    """Opens the store once. After a failure, the next call tries again."""

    def __init__(self, open_deck: Callable[[], Deck], running: ExitStack) -> None:
        self._open_deck = open_deck
        self._running = running
        self._caller: Caller | None = None
        self._lock = threading.Lock()

    def caller(self) -> Caller:
        from memdeck_core.tools import Caller, make_ready

        with self._lock:
            if self._caller is None:
                deck = self._open_deck()
                make_ready(deck)
                self._running.enter_context(working(lambda: [deck]))
                self._caller = Caller(deck)
            return self._caller

    def open_early(self) -> None:
        try:
            self.caller()
        except MemdeckError as error:
            _log.warning("%s", error)


async def _serve(opener: _Opener) -> None:
    async def caller_of(context: Context) -> Caller:
        return await anyio.to_thread.run_sync(opener.caller)

    async def open_soon() -> None:
        await anyio.sleep(_SECONDS_FOR_THE_HANDSHAKE)
        await anyio.to_thread.run_sync(opener.open_early)

    server = mcp_server(caller_of)
    async with stdio_server() as (incoming, outgoing), anyio.create_task_group() as tasks:
        tasks.start_soon(open_soon)
        await server.run(incoming, outgoing, server.create_initialization_options())

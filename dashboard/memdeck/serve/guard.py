"""The checks that every request passes first, and how a route learns who is calling."""

import math
import re
import time
from collections.abc import Callable
from typing import Annotated

from fastapi import Depends
from fastapi.security import HTTPBearer
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memdeck.serve.errors import error_response, response_for
from memdeck.serve.tokens import Revocations, TokenError, Tokens
from memdeck_core.config import ServerLimits
from memdeck_core.tools import Caller, Users

HEALTH_PATH = "/healthz"
"""This is the only path that needs no token."""

_LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_BEARER_IN_OPENAPI = Depends(HTTPBearer(bearerFormat="JWT", auto_error=False))


async def caller_of(request: Request, _: object = _BEARER_IN_OPENAPI) -> Caller:
    """Return the caller whom the guard let in. The second parameter only documents the token."""
    caller: Caller = request.state.caller
    return caller


Authorized = Annotated[Caller, Depends(caller_of)]
"""A route gets its caller by having a parameter of this type."""


class Guard:
    """Checks a request's origin, token, rate and size, and sets `request.state.caller`.

    It wraps the whole app, so that no route can forget it.
    """

    def __init__(
        self,
        app: ASGIApp,
        users: Users,
        tokens: Tokens,
        revocations: Revocations,
        limits: ServerLimits,
    ) -> None:
        self._app = app
        self._users = users
        self._tokens = tokens
        self._revocations = revocations
        self._limits = limits
        self._origins = {origin.lower().rstrip("/") for origin in limits.origins}
        self._rate_limit = RateLimit(limits.burst, limits.per_second)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == HEALTH_PATH:
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        refusal = self._admit(request)
        if refusal:
            await refusal(scope, receive, send)
            return
        try:
            body = await self._read_body(request)
        except ClientDisconnect:
            return
        if body is None:
            cause = f"It is over {self._limits.body_bytes:,} bytes."
            too_large = error_response(413, f"body: {cause}", [("body", cause)])
            await too_large(scope, receive, send)
            return
        await self._app(scope, _replaying(body, receive), send)

    def _admit(self, request: Request) -> Response | None:
        """Give the request its caller, or return the response that refuses it."""
        if not all(self._allows(origin) for origin in request.headers.getlist("origin")):
            detail = "Requests from that Origin are refused. List it in serve.allowedOrigins."
            return error_response(403, detail)
        authorization = request.headers.get("authorization", "")
        try:
            identity = self._tokens.identify(authorization, self._revocations)
        except TokenError as error:
            return response_for(error)
        wait = self._rate_limit.take(identity.user)
        if wait:
            detail = (
                f"Too many requests: a user may make {self._limits.burst} at once, and then "
                f"{self._limits.per_second:g} a second."
            )
            return error_response(429, detail, headers={"Retry-After": str(math.ceil(wait))})
        deck = self._users.deck(identity.user)
        request.state.caller = Caller(deck, operator=identity.operator, remote=True, served=True)
        return None

    def _allows(self, origin: str) -> bool:
        """Return whether a web page may call. Matching `Host` would let DNS rebinding through."""
        origin = origin.lower()
        return origin in self._origins or bool(_LOOPBACK_ORIGIN.fullmatch(origin))

    async def _read_body(self, request: Request) -> bytes | None:
        """Return the request's body, or None as soon as it is over the limit."""
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._limits.body_bytes:
                return None
        return bytes(body)


class RateLimit:
    """A token bucket for each user. It needs no lock, as only the server's event loop calls it."""

    def __init__(
        self, burst: int, per_second: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._burst = burst
        self._per_second = per_second
        self._clock = clock
        self._buckets: dict[str, tuple[float, float]] = {}

    def take(self, user: str) -> float:
        """Count a request and return 0, or else return the seconds until one may go ahead."""
        now = self._clock()
        allowance, counted_at = self._buckets.get(user, (self._burst, now))
        allowance = min(self._burst, allowance + (now - counted_at) * self._per_second)
        if allowance < 1:
            self._buckets[user] = (allowance, now)
            return (1 - allowance) / self._per_second
        self._buckets[user] = (allowance - 1, now)
        return 0.0


def _replaying(body: bytes, receive: Receive) -> Receive:
    """Return a channel that first gives the app the body which the guard has already read."""
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

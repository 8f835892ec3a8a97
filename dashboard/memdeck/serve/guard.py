"""What every request passes first. It wraps the whole app, so no route can forget it."""

import math
import re

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from memdeck.serve.problems import problem, problem_of
from memdeck.serve.rate import RateLimit
from memdeck.serve.tokens import Revocations, TokenError, Tokens
from memdeck_core.config import ServerLimits

OPEN_PATH = "/healthz"
_LOOPBACK_ORIGIN = re.compile(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")


class Guard:
    """Checks the origin, token, rate and body's size, and leaves `request.state.identity`."""

    def __init__(
        self, app: ASGIApp, tokens: Tokens, revocations: Revocations, limits: ServerLimits
    ) -> None:
        self._app = app
        self._tokens = tokens
        self._revocations = revocations
        self._limits = limits
        self._origins = {origin.lower().rstrip("/") for origin in limits.origins}
        self._rate = RateLimit(limits.burst, limits.per_second)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == OPEN_PATH:
            await self._app(scope, receive, send)
            return
        request = Request(scope, receive)
        try:
            admitted = self._refusal(request) or await self._body(request)
        except ClientDisconnect:
            return
        if isinstance(admitted, Response):
            await admitted(scope, receive, send)
        else:
            await self._app(scope, _replaying(admitted, receive), send)

    def _refusal(self, request: Request) -> Response | None:
        if not all(self._allows(origin) for origin in request.headers.getlist("origin")):
            detail = "Requests from that Origin are refused. List it in serve.allowedOrigins."
            return problem(403, detail)
        authorization = request.headers.get("authorization", "")
        try:
            identity = self._tokens.identify(authorization, self._revocations)
        except TokenError as error:
            return problem_of(error)
        if wait := self._rate.take(identity.user):
            limits = self._limits
            detail = (
                f"Too many requests: a user may make {limits.burst} at once, and then "
                f"{limits.per_second:g} a second."
            )
            return problem(429, detail, headers={"Retry-After": str(math.ceil(wait))})
        request.state.identity = identity
        return None

    def _allows(self, origin: str) -> bool:
        """Return whether a web page may call. Matching `Host` would let DNS rebinding through."""
        origin = origin.lower()
        return origin in self._origins or bool(_LOOPBACK_ORIGIN.fullmatch(origin))

    async def _body(self, request: Request) -> bytes | Response:
        body = bytearray()
        async for chunk in request.stream():
            body += chunk
            if len(body) > self._limits.body_bytes:
                cause = f"It is over {self._limits.body_bytes:,} bytes."
                return problem(413, f"body: {cause}", [("body", cause)])
        return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay

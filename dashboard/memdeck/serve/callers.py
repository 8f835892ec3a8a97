"""Giving a route its caller: `def route(caller: Authorized) -> ...`."""

from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from memdeck.serve.tokens import Identity
from memdeck_core.tools import Caller, Users

_DOCUMENTED_BEARER = Depends(HTTPBearer(bearerFormat="JWT", auto_error=False))


async def users_of(request: Request) -> Users:
    users: Users = request.state.users
    return users


async def caller_of(request: Request, _: object = _DOCUMENTED_BEARER) -> Caller:
    identity: Identity = request.state.identity
    return Caller((await users_of(request)).deck(identity.user), identity.operator, remote=True)


Authorized = Annotated[Caller, Depends(caller_of)]

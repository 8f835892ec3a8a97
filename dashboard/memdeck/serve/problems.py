"""How a refusal or a failure looks over HTTP."""

from collections.abc import Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from memdeck.serve.callers import caller_of
from memdeck.serve.failures import unexpected
from memdeck.serve.tokens import TokenError
from memdeck_core.errors import BadInputError, MemdeckError, NotFoundError, RefusedError
from memdeck_core.text import printable
from memdeck_core.tools import ArgumentsError, ForbiddenError


class Fault(BaseModel):
    field: str
    cause: str


class Problem(BaseModel):
    detail: str
    """The cause and the remedy."""
    errors: list[Fault]


_STATUSES = (
    (TokenError, 401),
    (ForbiddenError, 403),
    (NotFoundError, 404),
    (RefusedError, 409),
    (BadInputError, 422),
)
_UNAVAILABLE = 503

DOCUMENTED: dict[int | str, dict[str, Any]] = {
    status: {"model": Problem, "description": description}
    for status, description in {
        400: "The body cannot be read.",
        401: "The token is missing, expired or wrongly signed.",
        403: "It needs the operator role.",
        404: "The caller has nothing by that id.",
        409: "It needs `confirm`, or the store is read-only or busy.",
        413: "The body is too large.",
        422: "A field is missing or unusable.",
        429: "Too many requests. `Retry-After` says how long to wait.",
        _UNAVAILABLE: "The store or a model failed.",
    }.items()
}


def problem(
    status: int,
    detail: str,
    faults: list[tuple[str, str]] | None = None,
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    errors = [Fault(field=field, cause=cause) for field, cause in faults or ()]
    body = Problem(detail=printable(detail), errors=errors)
    return JSONResponse(body.model_dump(), status, headers)


def problem_of(error: MemdeckError) -> JSONResponse:
    status = next((code for kind, code in _STATUSES if isinstance(error, kind)), _UNAVAILABLE)
    faults = error.faults if isinstance(error, ArgumentsError) else None
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, TokenError) else None
    return problem(status, str(error), faults, headers)


def answer_with_problems(app: FastAPI) -> None:
    @app.exception_handler(MemdeckError)
    async def _refused(request: Request, error: MemdeckError) -> JSONResponse:
        caller = await caller_of(request)
        caller.censor(error)
        return problem_of(error)

    @app.exception_handler(RequestValidationError)
    async def _invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        # The first part of a place is "body" or "query"; in broken JSON the second is an offset.
        errors = (
            {**fault, "loc": () if fault["type"] == "json_invalid" else fault["loc"][1:]}
            for fault in error.errors()
        )
        return problem_of(ArgumentsError.from_pydantic(errors))

    @app.exception_handler(Exception)
    async def _unexpected(request: Request, error: Exception) -> JSONResponse:
        return problem(500, unexpected(error))

    @app.exception_handler(HTTPException)
    async def _unrouted(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, f"{error.detail}.", headers=error.headers)

"""How a refusal or a failure looks over HTTP."""

from collections.abc import Iterable, Mapping
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from memdeck.serve.tokens import TokenError
from memdeck_core.errors import BadInputError, MemdeckError, NotFoundError, RefusedError
from memdeck_core.text import printable
from memdeck_core.tools import ArgumentsError, Caller, ForbiddenError, report_unexpected

_UNAVAILABLE = 503
_STATUS_OF_ERROR = {
    TokenError: 401,
    ForbiddenError: 403,
    NotFoundError: 404,
    RefusedError: 409,
    BadInputError: 422,
}
"""The first class that an error belongs to decides, so subclasses come first."""
_MEANING_OF_STATUS = {
    400: "The body cannot be read.",
    401: "The token is missing, expired or wrongly signed.",
    403: "It needs the operator role.",
    404: "The caller has nothing by that id.",
    409: "It needs `confirm`, or the store is read-only or busy.",
    413: "The body is too large.",
    422: "A field is missing or unusable.",
    429: "Too many requests. `Retry-After` says how long to wait.",
    _UNAVAILABLE: "The store or a model failed.",
}


class FieldFault(BaseModel):
    """What is wrong with one field of a request."""

    field: str
    cause: str


class ErrorResponse(BaseModel):
    """The body of every refusal and failure. `detail` gives the cause and the remedy."""

    detail: str
    errors: list[FieldFault]


ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    status: {"model": ErrorResponse, "description": meaning}
    for status, meaning in _MEANING_OF_STATUS.items()
}
"""The OpenAPI document lists these for every route."""


def error_response(
    status: int,
    detail: str,
    faults: Iterable[tuple[str, str]] = (),
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    """Return an error with this status. Each fault is a field's name and what is wrong with it."""
    errors = [FieldFault(field=field, cause=cause) for field, cause in faults]
    body = ErrorResponse(detail=printable(detail), errors=errors)
    return JSONResponse(body.model_dump(), status, headers)


def response_for(error: MemdeckError) -> JSONResponse:
    """Return the response that stands for one of memdeck's errors."""
    statuses = (status for kind, status in _STATUS_OF_ERROR.items() if isinstance(error, kind))
    faults = error.faults if isinstance(error, ArgumentsError) else ()
    headers = {"WWW-Authenticate": "Bearer"} if isinstance(error, TokenError) else None
    return error_response(next(statuses, _UNAVAILABLE), str(error), faults, headers)


def add_error_handlers(app: FastAPI) -> None:
    """Make the app answer every error with an `ErrorResponse`."""

    @app.exception_handler(MemdeckError)
    async def refused(request: Request, error: MemdeckError) -> JSONResponse:
        caller: Caller = request.state.caller
        caller.censor(error)
        return response_for(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> JSONResponse:
        faults = []
        for fault in error.errors():
            # A location begins with "body" or "query". In broken JSON, the rest is an offset.
            location = () if fault["type"] == "json_invalid" else fault["loc"][1:]
            faults.append({**fault, "loc": location})
        return response_for(ArgumentsError.from_pydantic(faults))

    @app.exception_handler(HTTPException)
    async def unrouted(request: Request, error: HTTPException) -> JSONResponse:
        return error_response(error.status_code, f"{error.detail}.", headers=error.headers)

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> JSONResponse:
        return error_response(500, report_unexpected(error))

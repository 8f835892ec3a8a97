"""Posting JSON to a model server, with retries, and without ever showing its key.

httpx and tenacity are imported on first use, since most commands call no server.
"""

from __future__ import annotations

import json
import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from memdeck_core.clock import to_millis
from memdeck_core.errors import ModelError
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

if TYPE_CHECKING:
    import httpx
    from tenacity import RetryCallState

_CONNECT_SECONDS = 3.0
_TOTAL_WAIT_SECONDS = 120.0
_TOTAL_WAIT_SECONDS_IN_A_HURRY = 4.0

_SLOW_FAILURE_SECONDS = 0.5
_REST_FACTOR = 10
"""After a slow failure, the server is left alone for this many times as long as that took."""
_MAX_REST_SECONDS = 60.0

_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_PRIVATE_PARTS = re.compile(r"(?:(?<=//)|^)[^/]*@|[?#].*")
_ERRNO = re.compile(r"^\[(?:Errno|WinError) -?\d+\] ")
_LIKE_A_KEY = re.compile(r"\bsk-[\w*.-]+")


class StatusError(ModelError):
    """The server answered, with an error status."""

    def __init__(self, cause: str, remedy: str, status: int, *, explained: bool) -> None:
        super().__init__(cause, remedy)
        self.status = status
        self.explained = explained
        """Whether the body was the JSON error of a model server."""


class ModelService:
    """One model server. After a failure that was slow in coming, calls fail at once for a while."""

    def __init__(
        self,
        name: str,
        base_url: str,
        *,
        remedy: str,
        api_key: str = "",
        needs_key: bool = False,
        attempts: int = 3,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.label = f"{name} at {one_line(_PRIVATE_PARTS.sub('', base_url))}"
        self._base_url = base_url
        self._remedy = remedy
        self._key = api_key
        self._needs_key = needs_key
        self._attempts = attempts
        self._sleep = sleep
        self._resting: tuple[float, ModelError] | None = None
        """Until when calls fail at once, and with which error."""

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the connections and the rest period: another process has its own clock."""
        state = {name: value for name, value in vars(self).items() if name != "_client"}
        return state | {"_resting": None}

    def post(
        self, path: str, payload: Mapping[str, Any], timeout: float, *, hurry: bool = False
    ) -> dict[str, Any]:
        """Return the JSON object that the server answers with, or raise `ModelError`."""
        if self._resting:
            until, last_error = self._resting
            if time.monotonic() < until:
                raise ModelError(last_error.cause, last_error.remedy)
        client = self._client  # Making it is slow, which must not count against the server.
        started = time.monotonic()
        try:
            return self._post_with_retries(client, path, json.dumps(payload), timeout, hurry=hurry)
        except ModelError as error:
            seconds_lost = time.monotonic() - started
            was_refused = isinstance(error, StatusError) and not _is_transient(error.status, "")
            if seconds_lost > _SLOW_FAILURE_SECONDS and not was_refused:
                rest = min(seconds_lost * _REST_FACTOR, _MAX_REST_SECONDS)
                self._resting = (time.monotonic() + rest, error)
            raise

    @property
    def is_on_this_machine(self) -> bool:
        """Whether the server's address is a loopback one."""
        try:
            return bool(_LOOPBACK.fullmatch(urlsplit(self._base_url).hostname or ""))
        except ValueError:
            return False

    def failure(self, what: str) -> ModelError:
        """Return an error about this server. `what` completes "Ollama at <address> ..."."""
        return ModelError(f"{self.label} {what}.", self._remedy)

    def quote(self, text: object) -> str:
        """Return what the server said, fit to show. Some servers repeat the key they were sent."""
        said = str(text).replace(self._key, "[key]") if self._key else str(text)
        return one_line(_LIKE_A_KEY.sub("[key]", said), 200).rstrip(".")

    @cached_property
    def _client(self) -> httpx.Client:
        import httpx

        if self._needs_key and not self._key:
            raise self.failure("needs an API key, and none is set")
        if not (self._key.isascii() and self._key.isprintable()):
            raise ModelError(f"The key for {self.label} has characters that no key has.", "Fix it.")
        try:
            url = httpx.URL(self._base_url)
            if url.scheme not in ("http", "https") or not url.host:
                raise self.failure("cannot be called: its address must begin with http(s)://")
            headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
            return httpx.Client(
                base_url=url.copy_with(userinfo=b""),  # httpx logs the address of each request.
                auth=(url.username, url.password) if url.userinfo and not self._key else None,
                headers={"Content-Type": "application/json", **headers},
                trust_env=not _LOOPBACK.fullmatch(url.host),
            )
        except (httpx.InvalidURL, ValueError, ImportError, OSError):
            raise self.failure("cannot be called: its address or the proxy is unusable") from None

    def _post_with_retries(
        self, client: httpx.Client, path: str, body: str, timeout: float, *, hurry: bool
    ) -> dict[str, Any]:
        import tenacity

        total_wait = _TOTAL_WAIT_SECONDS_IN_A_HURRY if hurry else _TOTAL_WAIT_SECONDS
        backoff = tenacity.wait_exponential(multiplier=0.2, max=8) + tenacity.wait_random(0, 0.05)

        def wait(state: RetryCallState) -> float:
            requested = _requested_wait(_last_reply(state))
            return backoff(state) if requested is None else max(0.0, requested)

        def stop(state: RetryCallState) -> bool:
            would_wait_too_long = state.idle_for + state.upcoming_sleep > total_wait
            return would_wait_too_long or state.attempt_number >= self._attempts

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(_is_worth_retrying),
            wait=wait,
            stop=stop,
            sleep=self._sleep,
            retry_error_callback=_last_reply,
        )
        reply = retrying(self._send, client, path, body, timeout)
        if reply is None:
            raise self.failure("hung up")
        if not reply.is_success:
            raise self._status_error(reply)
        answer = parse_object(reply.text)
        if not answer:
            raise self.failure("did not answer with a JSON object")
        return answer

    def _send(
        self, client: httpx.Client, path: str, body: str, timeout: float
    ) -> httpx.Response | None:
        """Send one request, and return None if the connection broke.

        A server that is absent or silent raises an error, and so is not asked again.
        """
        import httpx

        limits = httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS))
        try:
            return client.post(path, content=body, timeout=limits)
        except (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError):
            return None
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            raise self.failure(f"did not answer within {timeout:g} s") from None
        except (httpx.HTTPError, OSError, OverflowError, UnicodeError) as error:
            raise self.failure(f"cannot be reached: {_ERRNO.sub('', self.quote(error))}") from None

    def _status_error(self, reply: httpx.Response) -> StatusError:
        status = reply.status_code
        if status in (401, 403):
            cause = f"{self.label} refused the key (HTTP {status})."
            return StatusError(cause, "Check the API key in the settings.", status, explained=True)
        error = (parse_object(reply.text) or {}).get("error")
        message = error.get("message") if isinstance(error, dict) else error
        detail = f": {self.quote(message)}" if message else ""
        cause = f"{self.label} answered HTTP {status}{detail}."
        remedy = self._remedy
        if status == 429:
            remedy = "Try again later." if _is_transient(status, reply.text) else "Add credit."
        return StatusError(cause, remedy, status, explained=error is not None)


def _last_reply(state: RetryCallState) -> httpx.Response | None:
    return state.outcome.result() if state.outcome else None


def _is_worth_retrying(reply: httpx.Response | None) -> bool:
    return reply is None or (not reply.is_success and _is_transient(reply.status_code, reply.text))


def _is_transient(status: int, body: str) -> bool:
    """Return whether waiting could cure an error. A spent quota is a 429 that it cannot."""
    if status == 429:
        return "insufficient_quota" not in body
    if "response_format" in body:  # Some servers report a field that they lack as a 500.
        return False
    return status in (408, 409) or (status >= 500 and status != 501)


def _requested_wait(reply: httpx.Response | None) -> float | None:
    """Return the seconds that the server asks to wait, as a number or as a date, if it does."""
    if reply is None:
        return None
    for header, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(ValueError):
            seconds = float(reply.headers.get(header, "")) * unit
            if math.isfinite(seconds):
                return seconds
    try:
        moment = parsedate_to_datetime(reply.headers.get("retry-after", ""))
        return to_millis(moment) / 1000 - time.time()
    except (ValueError, OverflowError):
        return None

"""Posting JSON to a model server, with retries, and without ever showing its key."""

import json
import re
import time
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from memdeck_core.errors import ModelError
from memdeck_core.models.retry import is_transient, seconds_to_wait
from memdeck_core.text.display import one_line
from memdeck_core.text.jsontext import parse_object

if TYPE_CHECKING:
    import httpx

_PATIENCE, _PATIENCE_IN_A_HURRY = 120.0, 4.0
_CONNECT_SECONDS = 3.0
_SLOW_FAILURE, _REST_FACTOR, _LONGEST_REST = 0.5, 10, 60.0
_LOOPBACK = re.compile(r"localhost|127(\.\d+){3}|::1|0\.0\.0\.0")
_PRIVATE_PARTS = re.compile(r"(?:(?<=//)|^)[^/]*@|[?#].*")
_ERRNO = re.compile(r"^\[(?:Errno|WinError) -?\d+\] ")
_LIKE_A_KEY = re.compile(r"\bsk-[\w*.-]+")


class StatusError(ModelError):
    """The server answered, with an error status."""

    def __init__(self, cause: str, remedy: str, status: int, explained: bool) -> None:
        super().__init__(cause, remedy)
        self.status = status
        self.explained = explained
        """Whether the body was the JSON error of a model server."""


class Service:
    """One server. After a failure that was slow in coming, calls fail at once for a while."""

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

    def __getstate__(self) -> dict[str, Any]:
        """A copy in another process makes its own connections, and has its own clock."""
        state = {name: value for name, value in vars(self).items() if name != "_client"}
        return state | {"_resting": None}

    def post(
        self, path: str, payload: Mapping[str, Any], timeout: float, *, hurry: bool = False
    ) -> dict[str, Any]:
        """The JSON object that the server answers with."""
        if (resting := self._resting) and time.monotonic() < resting[0]:
            raise ModelError(resting[1].cause, resting[1].remedy)
        client = self._client
        started = time.monotonic()
        try:
            return self._post(client, path, json.dumps(payload), timeout, hurry)
        except ModelError as error:
            lost = time.monotonic() - started
            refused = isinstance(error, StatusError) and not is_transient(error.status, "")
            if lost > _SLOW_FAILURE and not refused:
                self._resting = (time.monotonic() + min(lost * _REST_FACTOR, _LONGEST_REST), error)
            raise

    def failure(self, what: str) -> ModelError:
        return ModelError(f"{self.label} {what}.", self._remedy)

    def quote(self, text: object) -> str:
        """What the server said, fit to show. Some servers repeat the key that they were sent."""
        said = str(text).replace(self._key, "[key]") if self._key else str(text)
        return one_line(_LIKE_A_KEY.sub("[key]", said), 200).rstrip(".")

    @cached_property
    def _client(self) -> "httpx.Client":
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

    def _post(
        self, client: "httpx.Client", path: str, body: str, timeout: float, hurry: bool
    ) -> dict[str, Any]:
        patience = _PATIENCE_IN_A_HURRY if hurry else _PATIENCE
        failures = 0
        while True:
            reply = self._send(client, path, body, timeout)
            if reply is not None and reply.is_success:
                if not (answer := parse_object(reply.text)):
                    raise self.failure("did not answer with a JSON object")
                return answer
            failures += 1
            wait = seconds_to_wait({} if reply is None else reply.headers, failures)
            curable = reply is None or is_transient(reply.status_code, reply.text)
            if not curable or failures >= self._attempts or wait > patience:
                raise self.failure("hung up") if reply is None else self._refusal(reply)
            patience -= wait
            self._sleep(wait)

    def _send(
        self, client: "httpx.Client", path: str, body: str, timeout: float
    ) -> "httpx.Response | None":
        """None if the connection broke. A server that is absent or silent is not asked again."""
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

    def _refusal(self, reply: "httpx.Response") -> StatusError:
        status = reply.status_code
        error = (parse_object(reply.text) or {}).get("error")
        if status in (401, 403):
            cause = f"{self.label} refused the key (HTTP {status})."
            return StatusError(cause, "Check the API key in the settings.", status, True)
        said = error.get("message") if isinstance(error, dict) else error
        cause = f"{self.label} answered HTTP {status}{f': {self.quote(said)}' if said else ''}."
        remedy = self._remedy
        if status == 429:
            remedy = "Try again later." if is_transient(status, reply.text) else "Add credit."
        return StatusError(cause, remedy, status, error is not None)

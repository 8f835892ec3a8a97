"""Finding and hiding credentials in text. Nothing is verified against any service."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from memdeck_core.text.jsontext import compact
from memdeck_core.text.secret_formats import Secret, known_formats
from memdeck_core.text.secret_prose import NAMES, stated_secrets

__all__ = [
    "MASK",
    "REDACTED",
    "SUSPECT",
    "Located",
    "Masker",
    "Secret",
    "find",
    "find_in_json",
    "is_json_column",
    "mask",
    "mask_values",
    "masked_start",
    "redact",
    "rewrite_json",
]

MASK = "••••••••"
REDACTED = "[redacted]"
SUSPECT = rf"(?i){NAMES}|[a-z0-9_+/=.:-]{{20}}|:\S*@|bearer|basic|log ?in|sign ?in| -[pu]|pin| / "
"""Every text that holds a secret matches this, so Arrow can pass over most rows with it."""
_LONGEST_SECRET = 4000
_ONLY_AN_ID = re.compile(r"(?:project:)?[0-9a-f-]*|ses_[A-Za-z0-9]{26}")
_TELLING_NAME = re.compile(rf"{NAMES}|authorization|pin", re.IGNORECASE)
_JSON_STRING = r'"(?:[^"\\]++|\\.)*+"'
_JSON_FIELD = re.compile(
    rf"(?=\")(?:(?P<name>{_JSON_STRING})\s*+:\s*+)?+(?P<value>{_JSON_STRING})?", re.DOTALL
)


class Located(NamedTuple):
    """A secret, with the passage in which it was recognised."""

    passage: str
    secret: Secret

    @property
    def value(self) -> str:
        return self.passage[self.secret.start : self.secret.end]


class Masker:
    """Hides secrets in whatever is about to leave memdeck.

    A secret for which `is_released` returns true is left as it is. Mask a text before cutting
    it short, since half a key is not recognised.
    """

    def __init__(self, is_released: Callable[[str], bool] = lambda value: False) -> None:
        self._is_released = is_released

    def text(self, text: str, name: str = "") -> str:
        """Mask a text. `name` is that of the stored JSON field that holds it, if there is one."""
        found = _find_named(name, text)
        hidden = [s for s in found if not self._is_released(text[s.start : s.end])]
        return _replaced(text, hidden, MASK)

    def start(self, text: str, limit: int) -> str:
        """Mask a text and cut it to `limit + 1` characters, reading no more than it must."""
        return self.text(text.lstrip()[: limit + _LONGEST_SECRET])[: limit + 1]

    def json(self, text: str) -> str:
        """Mask the strings of a column that holds JSON, and keep the JSON valid."""
        return rewrite_json(text, self.text)

    def values(self, data: Any) -> Any:
        """Return a copy of nested dictionaries and lists with every string masked."""
        return self._value(data, "", in_metadata=False)

    def _value(self, value: Any, name: str, *, in_metadata: bool) -> Any:
        # memdeck's own field names, such as a finding's `key`, are no sign of a secret.
        if isinstance(value, str) and in_metadata:
            return self.text(value, name)
        if isinstance(value, str):
            return self.json(value) if is_json_column(name) else self.text(value)
        if isinstance(value, list | tuple):
            return [self._value(item, name, in_metadata=in_metadata) for item in value]
        if not isinstance(value, Mapping):
            return value
        masked = {}
        for key, item in value.items():
            shown_key = self.text(key) if isinstance(key, str) else key
            is_stored = in_metadata or name == "metadata"
            masked[shown_key] = self._value(item, str(key), in_metadata=is_stored)
        return masked


def find(text: str) -> list[Secret]:
    """The secrets in order of position, none overlapping. Safe to call from any thread."""
    if _ONLY_AN_ID.fullmatch(text):
        return []
    return _merged((*known_formats(text), *stated_secrets(text)))


def find_in_json(text: str) -> list[Located]:
    """Return the secrets in the strings of a column that holds JSON."""
    found: list[Located] = []

    def collect(value: str, name: str) -> str:
        plain = find(value)
        for secret in _find_named(name, value):
            if secret in plain:
                found.append(Located(value, secret))
            else:
                lead = f'{name}: "'
                moved = Secret(secret.kind, secret.start + len(lead), secret.end + len(lead))
                found.append(Located(f'{lead}{value}"', moved))
        return value

    rewrite_json(text, collect)
    return found


def is_json_column(name: str) -> bool:
    """Say whether the column of this name holds JSON."""
    return name.endswith("Json") or name in ("tags", "citationChain")


def rewrite_json(text: str, rewrite: Callable[[str, str], str]) -> str:
    """Replace each string value of a JSON text with `rewrite(value, name of its field)`.

    All else stays byte for byte. A text that is not valid JSON is rewritten as one value.
    """
    name = ""

    def rewrite_field(match: re.Match[str]) -> str:
        nonlocal name
        if match["name"]:  # The items of a list go by the name before it.
            name = json.loads(match["name"])
        if not match["value"]:
            return match[0]
        value = json.loads(match["value"])
        rewritten = rewrite(value, name)
        if rewritten == value:
            return match[0]
        # A lone surrogate cannot be stored, so it goes back to being an escape.
        encoded = compact(rewritten).encode(errors="backslashreplace").decode()
        return text[match.start() : match.start("value")] + encoded

    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return rewrite(text, "")
    return _JSON_FIELD.sub(rewrite_field, text)


def mask(text: str) -> str:
    """Hide every secret in a text, even one whose finding was dismissed."""
    return Masker().text(text)


def mask_values(data: Any) -> Any:
    """Hide every secret in nested dictionaries and lists."""
    return Masker().values(data)


def masked_start(text: str, limit: int) -> str:
    """The text with secrets hidden, cut to `limit + 1` characters so that a caller sees the cut.

    Only its start is examined, but enough of it to recognise a secret that the cut splits.
    """
    return _masked_head(text.lstrip()[: limit + _LONGEST_SECRET], limit)


@lru_cache(maxsize=1024)
def _masked_head(head: str, limit: int) -> str:
    return Masker().start(head, limit)


def redact(text: str, name: str = "") -> str:
    """Cut the secrets out of a text that is to be stored. `name` is as for `Masker.text`."""
    return _replaced(text, _find_named(name, text), REDACTED)


def _find_named(name: str, value: str) -> list[Secret]:
    """Return the secrets in a value, with those that only a name such as "password" gives away."""
    found = find(value)
    if not (name and _TELLING_NAME.search(name)):
        return found
    for quote in ('"', ""):
        lead = f"{name}: {quote}"
        for secret in find(lead + value + quote):
            end = min(secret.end - len(lead), len(value))
            if secret.start >= len(lead):
                found.append(Secret(secret.kind, secret.start - len(lead), end))
    return _merged(found)


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda s: s.start):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged


def _replaced(text: str, secrets: list[Secret], stand_in: str) -> str:
    if not secrets:
        return text
    pieces = []
    done = 0
    for secret in secrets:
        pieces += [text[done : secret.start], stand_in]
        done = secret.end
    return "".join([*pieces, text[done:]])

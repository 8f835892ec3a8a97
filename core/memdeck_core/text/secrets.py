"""Finding and hiding credentials in text and JSON. Nothing is verified against any service.

A secret is masked in what is shown, and redacted in what is stored.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from memdeck_core.text.jsontext import compact
from memdeck_core.text.patterns import regex
from memdeck_core.text.secret_detection import (
    LIKELY_KEY,
    NAMES,
    Secret,
    secrets_by_context,
    secrets_by_format,
)

MASK = "••••••••"
REDACTED = "[redacted]"
SUSPECT = (
    rf"(?i){NAMES}|[a-z0-9_+/=.:-]{{20}}|:\S*@|bearer|basic|log ?in|sign ?in| -[pua]|pin| / "
    r"|phrase|mnemonic|-auth:|sig(?:nature)?=|cookie:|[a-z][_-]?\d\d|[a-z\d][!#$%&*@][a-z\d]|\d\S*!"
)
"""Every text that holds a secret matches this, so Arrow can pass over most rows with it."""

_MAX_SECRET_CHARS = 4000
_ONLY_AN_ID = regex(r"(?:project:)?[0-9a-f-]*|ses_[A-Za-z0-9]{26}")
_SECRET_FIELD_NAME = regex(rf"{NAMES}|authorization|pin", re.IGNORECASE)
_JSON_STRING = r'"(?:[^"\\]++|\\.)*+"'
_JSON_FIELD = regex(
    rf"(?=\")(?:(?P<name>{_JSON_STRING})\s*+:\s*+)?+(?P<value>{_JSON_STRING})?", re.DOTALL
)


class Located(NamedTuple):
    """A secret, with the passage in which it was recognised."""

    passage: str
    secret: Secret

    @property
    def value(self) -> str:
        """The secret itself."""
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
        secrets = _find_in_field(name, text)
        hidden = [each for each in secrets if not self._is_released(text[each.start : each.end])]
        return _replaced(text, hidden, MASK)

    def start(self, text: str, limit: int) -> str:
        """Mask a text and cut it to `limit + 1` characters, reading no more than it must."""
        return self.text(text.lstrip()[: limit + _MAX_SECRET_CHARS])[: limit + 1]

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
    """Return the secrets in order of position, none overlapping. Any thread may call this."""
    if _ONLY_AN_ID.fullmatch(text):
        return []
    return _merged([*secrets_by_format(text), *secrets_by_context(text)])


def find_in_json(text: str) -> list[Located]:
    """Return the secrets in the strings of a column that holds JSON."""
    located: list[Located] = []

    def collect(value: str, name: str) -> str:
        evident = find(value)
        for secret in _find_in_field(name, value):
            if secret in evident:
                located.append(Located(value, secret))
            else:  # Only the field's name gives it away, so the passage must show that name.
                lead = f'{name}: "'
                moved = Secret(secret.kind, secret.start + len(lead), secret.end + len(lead))
                located.append(Located(f'{lead}{value}"', moved))
        return value

    rewrite_json(text, collect)
    return located


def mask(text: str) -> str:
    """Hide every secret in a text, even one whose finding was dismissed."""
    return Masker().text(text)


def mask_values(data: Any) -> Any:
    """Hide every secret in nested dictionaries and lists."""
    return Masker().values(data)


def masked_start(text: str, limit: int) -> str:
    """Hide a text's secrets, and cut it to `limit + 1` characters so that a caller sees the cut.

    Only its start is examined, but enough of it to recognise a secret that the cut splits.
    """
    return _masked_head(text.lstrip()[: limit + _MAX_SECRET_CHARS], limit)


def redact(text: str, name: str = "") -> str:
    """Cut the secrets out of a text that is to be stored. `name` is as for `Masker.text`."""
    return _replaced(text, _find_in_field(name, text), REDACTED)


def is_json_column(name: str) -> bool:
    """Return whether the column of this name holds JSON."""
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


@lru_cache(maxsize=1024)
def _masked_head(head: str, limit: int) -> str:
    return Masker().start(head, limit)


def _find_in_field(name: str, value: str) -> list[Secret]:
    """Return the secrets in a value, with those that only a name such as "password" gives away."""
    secrets = find(value)
    if not (name and _SECRET_FIELD_NAME.search(name)):
        return secrets
    for quote in ('"', ""):
        lead = f"{name}: {quote}"
        for secret in find(lead + value + quote):
            end = min(secret.end - len(lead), len(value))
            if secret.start >= len(lead):
                secrets.append(Secret(secret.kind, secret.start - len(lead), end))
    return _merged(secrets)


def _merged(secrets: Iterable[Secret]) -> list[Secret]:
    """Sort the secrets, and join those that overlap."""
    merged: list[Secret] = []
    for secret in sorted(secrets, key=lambda secret: (secret.start, secret.kind == LIKELY_KEY)):
        if merged and secret.start < merged[-1].end:
            merged[-1] = merged[-1]._replace(end=max(merged[-1].end, secret.end))
        else:
            merged.append(secret)
    return merged


def _replaced(text: str, secrets: list[Secret], replacement: str) -> str:
    pieces = []
    position = 0
    for secret in secrets:
        pieces += [text[position : secret.start], replacement]
        position = secret.end
    return "".join([*pieces, text[position:]])

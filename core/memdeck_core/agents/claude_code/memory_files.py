"""One memory's Markdown file, taken apart in such a way that it goes together again byte for byte.

The front matter is never parsed as YAML and never written anew. Models often write invalid YAML,
and only a few single values are wanted from it.
"""

import codecs
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from memdeck_core.text import secrets
from memdeck_core.text.jsontext import as_text

FRONT_MATTER = re.compile(r"\A\s*+---[ \t]*+\r?\n(?:[^\n]*+\n){0,200}?---[ \t]*+(?:\r?\n|\Z)")
BYTE_ORDER_MARK = "\ufeff"

_TYPES = ("user", "feedback", "project", "reference")
_LONGEST_SUMMARY = 120
_WORDS_IN_A_NAME = 5
_LONGEST_NAME = 50


@dataclass(frozen=True)
class MemoryFile:
    """The parts of a file. Joined in order, `head`, `text` and `tail` are all of it."""

    head: str
    """The front matter, if there is any, with the white space up to the text."""
    text: str
    tail: str = "\n"
    encoding: str = "utf-8"
    newline: str = "\n"
    """What the file has in place of each line break of the three parts."""

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Take any bytes apart. A file with nothing but front matter has that as its text."""
        content, encoding = decode_losslessly(data)
        has_only_crlf = 0 < content.count("\r\n") == content.count("\n")
        if has_only_crlf:
            content = content.replace("\r\n", "\n")
        body = content.removeprefix(BYTE_ORDER_MARK)
        rest = FRONT_MATTER.sub("", body).lstrip() or body.lstrip()
        text = rest.rstrip()
        head = content[: len(content) - len(rest)]
        return cls(head, text, rest[len(text) :], encoding, "\r\n" if has_only_crlf else "\n")

    def to_bytes(self) -> bytes:
        """Put the file together again."""
        content = (self.head + self.text + self.tail).replace("\n", self.newline)
        return encode_as_before(content, self.encoding)


def decode_losslessly(data: bytes) -> tuple[str, str]:
    """Return the text, with any byte-order mark, and an encoding that gives back the same bytes."""
    by_mark = {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}
    for encoding in (by_mark.get(data[:2], "utf-8"), "cp1252"):
        with suppress(UnicodeDecodeError):
            return data.decode(encoding), encoding
    return data.decode("latin-1"), "latin-1"


def encode_as_before(content: str, encoding: str) -> bytes:
    """Encode a file's text as it was, or as UTF-8 if it now has a letter that would not fit."""
    try:
        return content.encode(encoding)
    except (UnicodeEncodeError, LookupError):
        return content.encode(errors="replace")


def field(head: str, name: str) -> str:
    """Return a value from the front matter, at its top or under `metadata`, or else ""."""
    match = _field_pattern(name).search(head)
    value = " ".join(match["value"].split()) if match else ""
    with suppress(ValueError):
        if value.startswith('"'):
            return as_text(json.loads(value))
    return re.sub(r"^[>|][+-]? ", "", value).strip("'\"")


def with_field(head: str, name: str, value: str) -> str:
    """Return the front matter with another value in a field that it has."""
    return _field_pattern(name).sub(lambda match: match["key"] + _quoted(value), head, count=1)


def new_head(name: str, text: str, category: str) -> str:
    """Return the front matter that Claude Code would give a new memory."""
    kind = category if category in _TYPES else "feedback" if category == "preference" else "project"
    fields = f"name: {_quoted(name)}\ndescription: {_quoted(summary_of(text))}"
    return f"---\n{fields}\nmetadata:\n  type: {kind}\n---\n\n"


def summary_of(text: str) -> str:
    """Return the start of a text for its description and index line, which spread no secret."""
    lines = [line for line in secrets.redact(text).splitlines() if line.strip()]
    has_heading = bool(lines) and lines[0].startswith("#")
    opening = ": ".join(line.lstrip("#-*> ") for line in lines[: 2 if has_heading else 1])
    summary = " ".join(opening.replace("](", "] (").split())
    if len(summary) <= _LONGEST_SUMMARY:
        return summary
    return summary[:_LONGEST_SUMMARY].rsplit(" ", 1)[0] + "…"


def name_for(text: str) -> str:
    """Return a name for a new memory's file, without its suffix."""
    words = re.findall(r"[^\W_]+", summary_of(text).lower())
    return "-".join(words[:_WORDS_IN_A_NAME])[:_LONGEST_NAME] or "note"


def _field_pattern(name: str) -> re.Pattern[str]:
    """Match a field, with any lines that continue it by being indented further."""
    key = rf"^(?P<key>(?P<indent>[ \t]*+){name}:[ \t]*+)"
    return re.compile(
        key + r"(?P<value>[^\r\n]*+(?:\r?\n(?P=indent)[ \t][^\r\n]*+)*+)", re.MULTILINE
    )


def _quoted(value: str) -> str:
    return json.dumps(value, ensure_ascii=False)

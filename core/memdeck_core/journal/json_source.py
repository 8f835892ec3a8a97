"""Finding and changing one value in the text of a JSON file, with all other text left as it is.

The text may have comments and trailing commas, and must already be known to parse. A change comes
back as splices, which can be reversed exactly.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from memdeck_core.text.jsontext import without_extras

STRING = r'"(?:[^"\\]++|\\.)*+"'
COMMENT = r"(?://|#|```)[^\r\n]*+|/\*(?s:.*?)\*/"
"""This matches whatever `parse_source` passes over."""
_TOKEN = re.compile(rf"(?P<comment>{COMMENT})|{STRING}|[\[\]{{}},:]|[^\s\[\]{{}},:/#\"]+")
_LINE_BREAK = re.compile(r"\r\n|\n|\r")
_INDENT = re.compile(r"[ \t]*")
_FIRST_INDENT = re.compile(r'[\r\n]([ \t]+)"')
_REST_OF_LINE = re.compile(rf"(?:[ \t]*+(?:{COMMENT}))*+[ \t]*+(?=[\r\n])")


class Splice(NamedTuple):
    """The replacement of the text at one position."""

    start: int
    old: str
    new: str


@dataclass(frozen=True)
class JsonItem:
    """Where a member of an object, or an entry of a list, stands in the text."""

    name: str | None
    start: int
    value_start: int
    end: int
    comma: int | None
    """The position of the comma that follows it, if one does."""


@dataclass(frozen=True)
class JsonContainer:
    """An object or a list: the positions of its two brackets, and its items."""

    opening: int
    closing: int
    is_list: bool
    items: Sequence[JsonItem]

    def member(self, name: str) -> JsonItem | None:
        """Return the member of that name. Of several the last counts, as in JavaScript."""
        return next((item for item in reversed(self.items) if item.name == name), None)


def parse_source(text: str) -> Any:
    """Return the value of a JSON text that may have comments, or raise `ValueError`."""
    return json.loads(without_extras(_LINE_BREAK.sub("\n", text)))


def holds_nothing(text: str) -> bool:
    """Return whether the text has only white space and comments."""
    return next(_tokens(text, 0), None) is None


def find_container(text: str, key: Sequence[str]) -> JsonContainer | None:
    """Return the object or list at a key, or None if there is none. No key means the top."""
    first = next(_tokens(text, 0), None)
    container = _container_at(text, first.start()) if first else None
    for name in key:
        member = container.member(name) if container else None
        container = _container_at(text, member.value_start) if member else None
    return container


def source_of(text: str, item: JsonItem) -> str:
    """Return an item's value as it is written."""
    return text[item.value_start : item.end]


def apply_splices(text: str, splices: Sequence[Splice]) -> str:
    """Make the splices in order. Each position refers to the text that the last one left."""
    for splice in splices:
        text = text[: splice.start] + splice.new + text[splice.start + len(splice.old) :]
    return text


def reverse_splices(splices: Sequence[Splice]) -> list[Splice]:
    """Return the splices that take these back."""
    return [Splice(splice.start, splice.new, splice.old) for splice in reversed(splices)]


# Changing


def replace_value(text: str, item: JsonItem, source: str) -> list[Splice]:
    """Return the splices that give an item another value."""
    indent = _own_indent(text, item.start)
    return [Splice(item.value_start, source_of(text, item), _laid_out(text, source, indent))]


def insert_item(
    text: str, container: JsonContainer, name: str | None, source: str, index: int
) -> list[Splice]:
    """Return the splices that add an item at `index`, or at the end, in its neighbours' style."""
    label = "" if name is None else json.dumps(name, ensure_ascii=False) + ": "
    if not container.items:
        return _insert_only_item(text, container, label, source)
    neighbour = container.items[min(index, len(container.items) - 1)]
    indent = _own_indent(text, neighbour.start)
    item = label + _laid_out(text, source, indent)
    gap = " " if indent is None else line_break_of(text) + indent
    if index < len(container.items):
        return [Splice(neighbour.start, "", f"{item},{gap}")]

    has_trailing_comma = neighbour.comma is not None
    end = neighbour.end if neighbour.comma is None else neighbour.comma + 1
    rest_of_line = _REST_OF_LINE.match(text, end)
    if indent is not None and rest_of_line:
        end = rest_of_line.end()  # A comment there belongs to the neighbour.
    if has_trailing_comma:
        return [Splice(end, "", f"{gap}{item},")]
    return [Splice(end, "", gap + item), Splice(neighbour.end, "", ",")]


def remove_item(text: str, container: JsonContainer, item: JsonItem) -> list[Splice]:
    """Return the splices that take out an item and its comma. Comments around it stay."""
    inside = text[container.opening + 1 : container.closing]
    if inside.strip() == text[item.start : item.end]:
        return [Splice(container.opening + 1, inside, "")]

    splices = []
    end = item.end
    if item.comma is not None and text[item.end : item.comma].strip():
        splices.append(Splice(item.comma, ",", ""))
    elif item.comma is not None:
        end = item.comma + 1
    start, end = _with_own_space(text, item.start, end)
    splices.append(Splice(start, text[start:end], ""))
    earlier_comma = container.items[-2].comma if len(container.items) > 1 else None
    if item.comma is None and earlier_comma is not None:
        splices.append(Splice(earlier_comma, ",", ""))
    return splices


def line_break_of(text: str) -> str:
    """Return the line break that the text uses."""
    first = _LINE_BREAK.search(text)
    return first[0] if first else "\n"


def _insert_only_item(text: str, container: JsonContainer, label: str, source: str) -> list[Splice]:
    """Fill an empty container. An object opens onto lines, unless the whole file is one line."""
    start = container.opening + 1
    inside = text[start : container.closing]
    is_one_line = not _LINE_BREAK.search(text.strip()) and text.strip() != "{}"
    if not _LINE_BREAK.search(inside) and (container.is_list or is_one_line):
        return [Splice(start, "", label + _laid_out(text, source, None))]
    outer = _indent_of_line(text, container.opening)
    indent = outer + _indent_unit(text)
    line_break = line_break_of(text)
    line = line_break + indent + label + _laid_out(text, source, indent)
    end_of_comments = start + len(inside.rstrip())
    if not _LINE_BREAK.search(text, end_of_comments, container.closing):
        line += line_break + outer
    return [Splice(end_of_comments, "", line)]


def _with_own_space(text: str, start: int, end: int) -> tuple[int, int]:
    """Widen a span to its whole line if it stands alone there, and else by the spaces beside it."""
    after = end + len(_spaces_at(text, end))
    line_break = _LINE_BREAK.match(text, after)
    indent = _own_indent(text, start)
    if indent is not None and line_break:
        return start - len(indent), line_break.end()
    if indent is not None or (text[end - 1] == "," and not line_break):
        return start, after
    return len(text[:start].rstrip(" \t")), end


def _laid_out(text: str, source: str, indent: str | None) -> str:
    """Spread an object over lines where its item has a line of its own. All else stays as given."""
    if indent is None or not source.startswith("{") or not _is_plain(source):
        return source
    lines = json.dumps(json.loads(source), indent=_indent_unit(text), ensure_ascii=False)
    return lines.replace("\n", line_break_of(text) + indent)


def _is_plain(source: str) -> bool:
    """Return whether a value is written as `json.dumps` would, so that no layout can be lost."""
    return source == json.dumps(parse_source(source), ensure_ascii=False)


def _own_indent(text: str, position: int) -> str | None:
    """Return the indentation before a position, or None if other text precedes it on its line."""
    indent = _indent_of_line(text, position)
    return indent if _line_start(text, position) + len(indent) == position else None


def _indent_of_line(text: str, position: int) -> str:
    return _spaces_at(text, _line_start(text, position))


def _line_start(text: str, position: int) -> int:
    return text.rfind(line_break_of(text)[-1], 0, position) + 1


def _spaces_at(text: str, position: int) -> str:
    spaces = _INDENT.match(text, position)
    return spaces[0] if spaces else ""


def _indent_unit(text: str) -> str:
    first = _FIRST_INDENT.search(text)
    return first[1] if first else "  "


# Reading


def _tokens(text: str, start: int) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start) if not token["comment"])


def _container_at(text: str, opening: int) -> JsonContainer | None:
    if text[opening] not in "[{":
        return None
    is_list = text[opening] == "["
    items = []
    tokens = _tokens(text, opening + 1)
    token = next(tokens)
    if token[0] == ",":
        raise ValueError("a comma follows an opening bracket")
    while token[0] not in ("]", "}"):
        start = token.start()
        name = None
        if not is_list:
            name = json.loads(token[0])
            next(tokens)  # This is the colon.
            token = next(tokens)
        value_start = token.start()
        end = _end_of_value(token, tokens)
        token = next(tokens)
        comma = None
        if token[0] == ",":
            comma = token.start()
            token = next(tokens)
        items.append(JsonItem(name, start, value_start, end, comma))
    return JsonContainer(opening, token.start(), is_list, items)


def _end_of_value(token: re.Match[str], tokens: Iterator[re.Match[str]]) -> int:
    """Read on from a value's first token, and return the position after its last."""
    depth = 0
    while True:
        if token[0] in ("[", "{"):
            depth += 1
        elif token[0] in ("]", "}"):
            depth -= 1
        if depth == 0:
            return token.end()
        token = next(tokens)

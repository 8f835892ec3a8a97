"""JSON Lines: one object a line."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import BinaryIO

from memdeck_core.store.archive import json_objects
from memdeck_core.text.jsontext import without_extras
from memdeck_core.transfer.formats import jsondoc
from memdeck_core.transfer.records import Record, Refusal
from memdeck_core.transfer.selection import Selection
from memdeck_core.transfer.source import Source

_NO_DATA = re.compile(r"\s*(?:$|#|//|```)")
_OPENS_A_DOCUMENT = re.compile(r'\s*(?:\[\s*(?:\{|$)|\{\s*\n\s*")')


def write(selection: Selection, file: BinaryIO) -> None:
    file.writelines(f"{row}\n".encode() for row in json_objects(selection.stored))


def read(source: Source) -> Iterator[Record | Refusal]:
    opening = islice((line for line in source.lines() if not _NO_DATA.match(line)), 2)
    if _OPENS_A_DOCUMENT.match("\n".join(line.strip() for line in opening)):
        yield from jsondoc.read(source)
        return
    for number, line in enumerate(source.lines(), 1):
        if not _NO_DATA.match(line):
            yield _parse(number, line.lstrip("\ufeff"))


def _parse(number: int, line: str) -> Record | Refusal:
    try:
        try:
            value = jsondoc.DECODER.decode(line)
        except json.JSONDecodeError:
            value = jsondoc.DECODER.decode(without_extras(line))
    except (ValueError, RecursionError) as error:
        return Refusal(number, jsondoc.describe(error))
    return jsondoc.as_record(number, value)

"""Reading a file of queries."""

import codecs
import re

from memdeck_core.errors import BadInputError

MAX_QUERY_FILE_BYTES = 10_000_000
"""A caller reads one byte more than this, and no further, since a pipe may never end."""
_MAX_QUERIES = 100_000
_LINE_END = re.compile(r"\r\n|\r|\n")


def read_queries(content: bytes, name: str) -> list[str]:
    """One for each line, so that answers line up with the file. Blank lines at its end are none."""
    if len(content) > MAX_QUERY_FILE_BYTES:
        limit = f"{MAX_QUERY_FILE_BYTES // 1_000_000} MB"
        raise BadInputError(f"{name} is over the limit of {limit}.", "Split it.")
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"Line {line} of {name} is not UTF-8.", "Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInputError(f"{name} is not UTF-8 text.", "Save it as UTF-8, one query a line.")
    if not text.strip():
        return []
    lines = _LINE_END.split(text.rstrip(), maxsplit=_MAX_QUERIES)
    if len(lines) > _MAX_QUERIES:
        raise BadInputError(f"{name} is over the limit of {_MAX_QUERIES:,} queries.", "Split it.")
    return [line.strip() for line in lines]

"""Reading a file of queries."""

import codecs
import re

from memdeck_core.errors import BadInputError

_LINE_END = re.compile(r"\r\n|\r|\n")


def read_queries(content: bytes, name: str) -> list[str]:
    """One for each line, so that answers line up with the file. Blank lines at its end are none."""
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_wide else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInputError(f"Line {line} of {name} is not UTF-8.", "Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInputError(f"{name} is not UTF-8 text.", "Save it as UTF-8, one query a line.")
    return [line.strip() for line in _LINE_END.split(text.rstrip())] if text.strip() else []

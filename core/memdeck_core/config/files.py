"""Reading settings files, as editors on any system save them."""

import json
from pathlib import Path
from typing import Any

from memdeck_core.config.options import Layer
from memdeck_core.errors import Problem
from memdeck_core.text.jsontext import compact, without_extras

MAX_BYTES = 1_000_000


def read_layer(path: Path, notices: list[Problem], *, plugin_reads: bool = False) -> Layer | None:
    """The file's settings, or None if it is absent or unusable, which `notices` then explains.

    The plugin takes strict JSON in plain UTF-8 and silently ignores anything else. A file of
    its own that is only encoded another way is unambiguous, so it is read, with a notice.
    Other files may hold comments and trailing commas.
    """
    try:
        with path.open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        cause = f"cannot be read ({error.strerror}), so it is ignored."
        notices.append(Problem(f"{path}: {cause}", "Make it a file that you may read."))
        return None

    encoding = json.detect_encoding(raw)
    try:
        if len(raw) > MAX_BYTES:
            raise ValueError("it is over 1 MB")
        text = raw.decode(encoding, errors="replace")
        values = _parse(text, lenient=not plugin_reads)
    except (ValueError, RecursionError) as error:
        who = "the plugin and memdeck ignore" if plugin_reads else "memdeck ignores"
        remedy = "Correct it; comments and trailing commas are not JSON."
        cause = f"is not a valid JSON object ({error}), so {who} it."
        notices.append(Problem(f"{path}: {cause}", remedy if plugin_reads else "Correct it."))
        return None
    if "\N{REPLACEMENT CHARACTER}" in text:
        cause = "is not in UTF-8 (perhaps in Windows ANSI), so its accented letters are misread."
        notices.append(Problem(f"{path}: {cause}", "Save it as UTF-8 without a byte-order mark."))
    if plugin_reads and encoding != "utf-8":
        cause = (
            "has a byte-order mark or is not UTF-8: memdeck reads it, but the plugin ignores it."
        )
        notices.append(Problem(f"{path}: {cause}", "Save it as UTF-8 without a byte-order mark."))
    return Layer(str(path), values)


def _parse(text: str, *, lenient: bool) -> dict[str, Any]:
    if lenient:
        text = without_extras(text.replace("\r\n", "\n").replace("\r", "\n")).rstrip() or "{}"
    values = json.loads(text)
    if lenient:
        compact(values).encode()  # JSON can spell half a character, which nothing else takes.
    if not isinstance(values, dict):
        raise ValueError("its top level is not an object")
    return values

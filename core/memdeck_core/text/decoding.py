"""Turning the bytes of a file into text."""

import codecs
from typing import NamedTuple

from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line

_RECOGNISED_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
"""These are what editors and spreadsheets save. UTF-16 and UTF-32 need their byte-order mark.

Code pages cannot be told apart in a short file. With a second one on this list, "José" is read
as Cyrillic.
"""


class Decoded(NamedTuple):
    """A text, without its byte-order mark, and how it was read."""

    text: str
    encoding: str
    """Python's name for it. "utf-8" has no byte-order mark, and "utf-8-sig" has one."""
    guessed: bool
    """Whether the bytes might be in another encoding. Say so, and never rewrite such a file."""


def decode(raw: bytes, name: str, encoding: str | None = None) -> Decoded:
    """Return the text of the file called `name`, read in `encoding` if that is given.

    Raise `BadInputError` if the bytes are not text in that encoding, or in a recognised one.
    """
    if encoding is not None:
        return _decode_as(raw, name, encoding)

    import charset_normalizer  # Start-up needs it only if there is a file to read.

    # An empty sample turns off the judging of how natural the text looks, which takes valid
    # UTF-8 such as "✔ ✖ ▲" for a code page. Only whether the bytes are valid then counts.
    match = charset_normalizer.from_bytes(
        raw, cp_isolation=_RECOGNISED_ENCODINGS, steps=1, chunk_size=0, preemptive_behaviour=False
    ).best()
    if match is None:
        raise BadInputError(f"{name} is not UTF-8 text.", "Save it as UTF-8.")
    chosen = "utf-8-sig" if match.bom and match.encoding == "utf_8" else match.encoding
    return Decoded(str(match), codecs.lookup(chosen).name, guessed=chosen == "cp1252")


def _decode_as(raw: bytes, name: str, encoding: str) -> Decoded:
    try:
        text = raw.decode(encoding)
    except (ValueError, LookupError) as error:
        raise BadInputError(
            f"{name} cannot be read as {one_line(encoding, 40)}: {error}.",
            "Save it as UTF-8, or name its encoding with --encoding.",
        ) from None
    return Decoded(text.removeprefix("\ufeff"), encoding, guessed=False)

"""Preparing text for people to read: safe for a terminal, short, and with readable numbers."""

import re

_CONTROL_PICTURES = 0x2400
_SPELLED_OUT = (
    *range(0x80, 0xA0),  # C1 controls
    *range(0x202A, 0x202F),  # bidirectional embeddings and overrides
    *range(0x2066, 0x206A),  # bidirectional isolates
    *range(0xD800, 0xE000),  # lone surrogates, which cannot be encoded
    0x2028,
    0x2029,
)
_PLACEHOLDERS = {
    **{code: chr(_CONTROL_PICTURES + code) for code in range(0x20) if chr(code) not in "\n\t"},
    0x7F: "\N{SYMBOL FOR DELETE}",
    **{code: f"<U+{code:04X}>" for code in _SPELLED_OUT},
}
_UUID = re.compile(r"\b([0-9a-f]{8})(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")


def printable(text: str) -> str:
    """Replace every character that a terminal would act on, except newline and tab."""
    return text.translate(_PLACEHOLDERS)


def one_line(text: str, limit: int = 200) -> str:
    """Return a printable excerpt of at most `limit` characters, for a table cell or a message."""
    head = text.lstrip()[: limit * 4]
    line = " ".join(printable(head.replace("\r\n", "\n")).split())
    if len(line) > limit or len(head) < len(text.strip()):
        return line[: limit - 1] + "…"
    return line


def short_ids(text: str) -> str:
    """Cut each UUID in a text to its first eight digits, which every command accepts as an id."""
    return _UUID.sub(r"\1", text)


def counted(count: int, singular: str, plural: str = "") -> str:
    """Return a count with its noun, as in "1 event" or "1,200 memories"."""
    if count == 1:
        return f"1 {singular}"
    if not plural:
        plural = singular[:-1] + "ies" if singular.endswith(("ry", "py")) else singular + "s"
    return f"{count:,} {plural}"


def format_bytes(size: float) -> str:
    """Return a size in decimal units, as in "512 B" or "1.5 MB"."""
    if abs(size) < 1000:
        return f"{size:.0f} B"
    for unit in ("kB", "MB"):
        size /= 1000
        if abs(size) < 1000:
            return f"{size:.1f} {unit}"
    return f"{size / 1000:.1f} GB"


def capitalised(phrase: str) -> str:
    """Return a phrase as it opens a sentence, leaving its other capitals as they are."""
    return phrase[:1].upper() + phrase[1:]

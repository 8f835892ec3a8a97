"""Making stored text safe to show in a terminal."""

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


def printable(text: str) -> str:
    """Replace every character that a terminal would act on, bar newline and tab."""
    return text.translate(_PLACEHOLDERS)


def one_line(text: str, limit: int = 200) -> str:
    """A printable excerpt of at most `limit` characters, for a table cell or a message."""
    head = text.lstrip()[: limit * 4]
    line = " ".join(printable(head.replace("\r\n", "\n")).split())
    if len(line) > limit or len(head) < len(text.strip()):
        return line[: limit - 1] + "…"
    return line


def counted(count: int, singular: str, plural: str = "") -> str:
    """For example "1 event" or "1,200 events"."""
    if not plural:
        plural = singular[:-1] + "ies" if singular.endswith(("ry", "py")) else singular + "s"
    return f"{count:,} {singular if count == 1 else plural}"


def format_bytes(size: float) -> str:
    for unit in ("B", "kB", "MB"):
        if abs(size) < 1000:
            return f"{size:.0f} {unit}" if unit == "B" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} GB"

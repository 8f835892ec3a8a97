"""Finding any of many texts inside others, so that erasure can cut out every quotation."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from ahocorasick_rs import BytesAhoCorasick

from memdeck_core.text import secrets

REDACTED = "[erased]"
CLIP_MARK = "..."
"""An agent puts this at the end of a text that it cut short."""

_MIN_QUOTE_BYTES = 16
"""A shorter text turns up inside others by chance, so only an equal one counts."""
_HEAD_BYTES = 48
"""The matcher knows only this much of each text, which keeps it small. The rest is compared."""
_BYTES_AROUND_A_PASSWORD = 200

_OWN_ID_FIELDS = {
    *("id", "scope", "memoryId", "eventId", "duplicateOf", "mergedInto", "mergedFrom"),
    *("sessionID", "sessionId", "session", "turn"),
}
_LABEL_FIELDS = {"kind", "status", "origin", "permanence", "injectionMode"}
_LABEL = re.compile(r"[a-z_-]+")
_OWN_SOURCE = re.compile(r"(auto|explicit|system|manual|memdeck)([-_][a-z]+)*|import|external")
_ID_FIELD = re.compile(r"(^|_)ids?$|I[dD]s?$")
_ID_OR_TIME = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(ses|msg|prt)_\w+|project:\S+"
    r"|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z-]*"
)


class Quotes:
    """Texts to look for: as they are, as an agent clips them, and as JSON spells them."""

    def __init__(
        self, texts: Iterable[str] = (), phrases: Iterable[str] = (), passwords: Iterable[str] = ()
    ) -> None:
        """Prepare the search.

        A phrase is looked for inside other texts however short it is. A password counts only
        where it stands as a secret, since it may be an ordinary word such as "postgres".
        """
        self._passwords = set(passwords)
        self._password_masker = secrets.Masker(lambda value: value not in self._passwords)
        self._whole = {text.strip() for text in texts} - {""}
        self._parts = {_unclipped(text) for text in self._whole if _is_long(text)}
        self._parts.update(phrases)
        self._spellings = {spelling for part in self._parts for spelling in _spellings(part)}
        lengths_by_head = defaultdict(set)
        for spelling in self._spellings:
            lengths_by_head[spelling[:_HEAD_BYTES]].add(len(spelling))
        self._lengths = list(lengths_by_head.values())
        self._heads = BytesAhoCorasick(list(lengths_by_head))

    def __bool__(self) -> bool:
        return bool(self._whole or self._parts or self._passwords)

    def is_one(self, text: str) -> bool:
        """Return whether `text` is one of the texts, apart from the white space around it."""
        return text.strip() in self._whole

    def is_one_unclipped(self, text: str) -> bool:
        """Return whether `text` is one of the texts, or the original of one that was clipped."""
        if self.is_one(text):
            return True
        data = text.strip().encode(errors="replace")
        heads = (data[:end].decode() for start, end in self.spans_in(data) if start == 0)
        return any(head + CLIP_MARK in self._whole for head in heads)

    def only_long(self) -> "Quotes":
        """Return the texts that are too long to turn up by chance among ids and numbers."""
        long = (part for part in self._parts if _is_long(part))
        return Quotes(phrases=[part for part in long if not _ID_OR_TIME.fullmatch(part)])

    def in_text(self, text: str | None) -> bool:
        """Return whether a text is one of the texts, or holds a quotation."""
        if not text:
            return False
        if self.is_one(text) or any(self.spans_in(text.encode(errors="replace"))):
            return True
        return self._cut_passwords(text) != text

    def in_cell(self, cell: str | None, column: str) -> bool:
        """Return whether a text value in a table's cell holds a quotation."""
        if not cell:
            return False
        # JSON has several ways to escape a character, so only decoding rules such a cell out.
        has_escapes = "\\" in cell
        may_hold = has_escapes or self.is_one(cell) or self.may_be_in(cell.encode(errors="replace"))
        return may_hold and self.cut_cell(cell, column) != cell

    def may_be_in(self, data: bytes) -> bool:
        """Return whether the bytes of a quotation are there, whatever they stand for."""
        if any(self.spans_in(data)):
            return True
        return any(form in data for value in self._passwords for form in _spellings(value))

    def in_bytes(self, data: bytes) -> bool:
        """Return whether data of an unknown format holds a quotation."""
        if any(self.spans_in(data)):
            return True
        for password in self._passwords:
            for match in re.finditer(re.escape(password.encode()), data):
                start = max(match.start() - _BYTES_AROUND_A_PASSWORD, 0)
                end = match.end() + _BYTES_AROUND_A_PASSWORD
                passage = data[start:end].decode(errors="replace")
                if self._cut_passwords(passage) != passage:
                    return True
        return False

    def spans_in(self, data: bytes | memoryview) -> Iterator[tuple[int, int]]:
        """Yield where each quotation begins and ends."""
        for head, start, _ in self._heads.find_matches_as_indexes(data, overlapping=True):
            for length in self._lengths[head]:
                end = start + length
                if end <= len(data) and bytes(data[start:end]) in self._spellings:
                    yield start, end

    def quoted_in(self, others: Iterable[str | None]) -> set[str]:
        """Return those of the texts, stripped, that one of `others` equals or quotes."""
        quoted = set()
        seen: set[bytes] = set()
        for other in filter(None, others):
            if self.is_one(other):
                quoted.add(other.strip())
            data = other.encode(errors="replace")
            seen.update(data[start:end] for start, end in self.spans_in(data))
        quoted.update(text for text in self._whole if seen & _spellings(_unclipped(text)))
        return quoted

    def cut_from(self, text: str) -> str:
        """Return `text` with a mark in place of each quotation."""
        return REDACTED if self.is_one(text) else self._cut_words(text)

    def cut_cell(self, cell: str, column: str) -> str:
        """Cut the quotations out of a table's cell. JSON keeps its keys, ids and numbers."""
        if secrets.is_json_column(column) or (column == "context" and cell.startswith("{")):
            return secrets.rewrite_json(cell, self.cut_field)
        return cell if _is_own_value(cell, column) else self.cut_from(cell)

    def cut_field(self, value: str, name: str) -> str:
        """Cut the quotations out of a string in JSON, unless it is an id or a category."""
        if _is_own_value(value, name):
            return value
        is_foreign_id = _ID_FIELD.search(name) and " " not in value
        if is_foreign_id or _ID_OR_TIME.fullmatch(value):
            # Nothing is cut out of an id, but a token can have the look of one.
            return REDACTED if value in self._parts else self._cut_passwords(value, name)
        return self._cut_words(value, name)

    def _cut_words(self, text: str, name: str = "") -> str:
        data = self._cut_passwords(text, name).encode(errors="surrogatepass")
        pieces = []
        position = 0
        for start, end in sorted(self.spans_in(data)):
            if start >= position:
                pieces += [data[position:start], REDACTED.encode()]
            position = max(position, end)
        return b"".join([*pieces, data[position:]]).decode(errors="surrogatepass")

    def _cut_passwords(self, text: str, name: str = "") -> str:
        if not any(value in text for value in self._passwords):
            return text
        masked = self._password_masker.text(text, name)
        return text if masked == text else masked.replace(secrets.MASK, REDACTED)


def _is_own_value(value: str, name: str) -> bool:
    """Return whether a field holds an id or a label that memdeck or the agent goes by."""
    if name in _OWN_ID_FIELDS:
        return " " not in value
    if name in _LABEL_FIELDS:
        return _LABEL.fullmatch(value) is not None
    if name == "source":
        return _OWN_SOURCE.fullmatch(value) is not None
    return name == "category"


def _is_long(text: str) -> bool:
    return len(text.encode()) >= _MIN_QUOTE_BYTES


def _unclipped(text: str) -> str:
    start = text.removesuffix(CLIP_MARK)
    return start if _is_long(start) else text


def _spellings(text: str) -> set[bytes]:
    """Return the bytes of a text as it is, and as a JSON string with and without escapes."""
    in_json = (json.dumps(text, ensure_ascii=escaped)[1:-1] for escaped in (False, True))
    return {spelling.encode() for spelling in (text, *in_json)}

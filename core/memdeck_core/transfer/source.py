"""A file to import, with what the operator has said about how to read it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import charset_normalizer

from memdeck_core.errors import BadInputError
from memdeck_core.store.location import require_local
from memdeck_core.store.output import first_bytes
from memdeck_core.text.display import format_bytes, one_line
from memdeck_core.transfer.limits import MAX_FILE_BYTES, MAX_LINE_CHARS, over_limit

_CODE_PAGES = ["cp1252", "cp1251", "cp932", "gb18030", "big5", "cp949"]
"""One for each script. Code pages of one script cannot be told apart in a short file."""
_SAMPLE_BYTES = 4_000_000
_CONTAINERS = {
    b"PK\x03\x04": "a workbook, a backup or another zip file",
    b"\xd0\xcf\x11\xe0": "an Office file",
    b"\x1f\x8b": "compressed with gzip",
    b"SQLite format 3": "a database",
}


@dataclass(frozen=True)
class Source:
    path: Path
    format: str | None = None
    """By default it follows the extension."""
    encoding: str | None = None
    separator: str | None = None
    day_first: bool | None = None
    """How to read 01/02/2026. By default the file's other dates must settle it."""
    notes: list[str] = field(default_factory=list, compare=False)
    """What reading it had to assume, for the preview."""

    @property
    def name(self) -> str:
        return one_line(self.path.name)

    def check(self, limit: int = MAX_FILE_BYTES, remedy: str = "Split it.") -> None:
        """Refuse what is no file, is too large, or is plainly of another kind."""
        require_file(self.path)
        if self.path.stat().st_size > limit:
            raise over_limit(self.name, format_bytes(limit), remedy)
        if kinds := [k for m, k in _CONTAINERS.items() if first_bytes(self.path, len(m)) == m]:
            raise BadInputError(
                f"{self.name} is {kinds[0]}.",
                "Import takes CSV, JSON, JSON Lines or Parquet; a backup needs `memdeck restore`.",
            )

    def lines(self, longest: int = MAX_LINE_CHARS) -> Iterator[str]:
        """Each line with its own ending, without a byte-order mark."""
        encoding = self._encoding()
        try:
            with self.path.open(encoding=encoding, newline="") as file:
                for number, line in enumerate(iter(lambda: file.readline(longest + 1), ""), 1):
                    if len(line) > longest:
                        raise over_limit(
                            f"Line {number:,} of {self.name}", f"{longest:,} characters"
                        )
                    yield line.lstrip("\ufeff") if number == 1 else line
        except (UnicodeError, LookupError) as error:
            raise BadInputError(
                f"{self.name} cannot be read as {one_line(encoding, 40)}: {error}.",
                "Save it as UTF-8, or name its encoding with --encoding.",
            ) from None

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _encoding(self) -> str:
        sample = first_bytes(self.path, _SAMPLE_BYTES)
        encoding = self.encoding or json.detect_encoding(sample)
        # One character that is sound UTF-8 outweighs a byte that is not: the file is damaged.
        text = sample.decode(errors="replace")
        broken = text.count("\ufffd")
        sound = len(text) - len(text.encode("ascii", "ignore")) - broken
        if self.encoding or encoding != "utf-8" or broken <= sound:
            return encoding
        # Other scripts fill whole words with such bytes; a lone one is an accent or a symbol.
        pages = _CODE_PAGES if re.search(rb"[\x80-\xff]{3}", sample) else _CODE_PAGES[:1]
        if match := charset_normalizer.from_bytes(sample, cp_isolation=pages).best():
            self.note(
                f"{self.name} is not UTF-8, and was read as {match.encoding}. "
                "If letters look wrong, name its encoding with --encoding."
            )
            return match.encoding
        return encoding


def require_file(path: Path) -> None:
    if not require_local(path).is_file():
        cause = f"{path} is not a file." if path.exists() else f"There is no file {path}."
        raise BadInputError(cause, "Check the name.")

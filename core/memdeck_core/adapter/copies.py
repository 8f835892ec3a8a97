"""The files in which an agent repeats the text of its memories: transcripts, backups and the like.

An erasure lists those that hold the text in its plan, cuts the text out of them, searches them
again and names them in its receipt. A `MemorySource` offers them through `copies`.
"""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from memdeck_core.errors import RefusedError
from memdeck_core.store.output import atomic_write
from memdeck_core.text.jsontext import compact
from memdeck_core.text.quotes import Quotes


@dataclass(frozen=True)
class AgentCopy:
    """A text file that may quote a memory. Its methods may raise `OSError`."""

    path: Path
    kind: str
    """What the plan calls the file, such as "transcript"."""
    in_use_by: str = ""
    """What is still writing to the file. If this is set, an erasure that must cut it is refused."""

    def holds(self, quotes: Quotes) -> bool:
        """Return whether the file holds a quotation."""
        data = self.path.read_bytes()
        return quotes.in_bytes(data) or quotes.in_bytes(data.replace(b"\r\n", b"\n"))

    def cut(self, quotes: Quotes) -> list[str]:
        """Cut the quotations out, and name each part of the file that had to be left as it is."""
        with rewriting(self.path) as file:
            text = self.path.read_bytes().decode(errors="surrogateescape")
            text = self.cut_text(text, quotes)
            unix_text = text.replace("\r\n", "\n")
            if unix_text != text and quotes.in_text(unix_text):
                text = self.cut_text(unix_text, quotes).replace("\n", "\r\n")
            file.write(text.encode(errors="surrogateescape"))
        return []

    def cut_text(self, text: str, quotes: Quotes) -> str:
        """Return the file's text without the quotations."""
        return quotes.cut_from(text)


class JsonLinesCopy(AgentCopy):
    """A file with a JSON value on each line, of any size. Only lines that quote are rewritten."""

    def holds(self, quotes: Quotes) -> bool:
        """Return whether any line holds a quotation as text, and not just an id that is like it."""
        with self.path.open("rb") as file:
            return any(self.line_holds(line, quotes) for line in file)

    def cut(self, quotes: Quotes) -> list[str]:
        """Cut the quotations out, and name the lines that are not records of a known shape."""
        left = []
        with rewriting(self.path) as new_file, self.path.open("rb") as old_file:
            for number, line in enumerate(old_file, 1):
                try:
                    new_file.write(self._cut_line(line, quotes))
                except (ValueError, RecursionError):
                    new_file.write(line)
                    left.append(f"line {number}, a record of unknown shape")
        return left

    def line_holds(self, line: bytes, quotes: Quotes) -> bool:
        """Return whether one line holds a quotation."""
        if not quotes.may_be_in(line):
            return False
        try:
            record = json.loads(line)
            return bool(cut_strings(record, quotes) != record or quotes.only_long().in_bytes(line))
        except (ValueError, RecursionError):
            return quotes.in_bytes(line)

    def cut_record(self, record: Any, quotes: Quotes) -> Any:
        """Return a record without the quotations, or None to drop its line.

        Raise `ValueError` for a record that is not understood well enough to be changed.
        """
        return cut_strings(record, quotes)

    def _cut_line(self, line: bytes, quotes: Quotes) -> bytes:
        if not self.line_holds(line, quotes):
            return line
        record = self.cut_record(json.loads(line), quotes)
        if record is None:
            return b""
        ending = line[len(line.rstrip(b"\r\n")) :]
        # JSON can spell a lone surrogate, and this error handler spells it the same way.
        return compact(record).encode(errors="backslashreplace") + ending


def cut_strings(value: Any, quotes: Quotes, field_name: str = "") -> Any:
    """Return a JSON value with the quotations cut out of its strings. Keys and ids stay."""
    if isinstance(value, list):
        return [cut_strings(item, quotes, field_name) for item in value]
    if isinstance(value, dict):
        return {key: cut_strings(item, quotes, key) for key, item in value.items()}
    return quotes.cut_field(value, field_name) if isinstance(value, str) else value


@contextmanager
def rewriting(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` in one step, with the same mode and modification time.

    If anything writes to the old file meanwhile, it is left as it is, so that nothing is lost.
    """
    before = path.stat()

    def finish(draft: Path) -> None:
        now = path.stat()
        if (now.st_size, now.st_mtime_ns) != (before.st_size, before.st_mtime_ns):
            raise RefusedError(f"{path} is being written to.", "Close the agent and try again.")
        draft.chmod(stat.S_IMODE(before.st_mode))
        os.utime(draft, ns=(before.st_atime_ns, before.st_mtime_ns))

    with atomic_write(path, verify=finish) as file:
        yield file

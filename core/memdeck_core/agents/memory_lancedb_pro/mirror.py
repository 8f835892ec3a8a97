"""Keeping the workspaces' Markdown files in step with the table.

The plugin can append each memory to a daily note, as one line with no id. It also indexes those
notes, in chunks that become `corpus:` rows. So a text that is deleted from the table alone is back
after the next indexing. memdeck therefore changes the lines along with their rows. It records
where a removed line stood, without its text, so that undo can put it back.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.adapter.copies import rewriting
from memdeck_core.agents.memory_lancedb_pro.metadata import read_metadata
from memdeck_core.agents.openclaw.settings import OpenClawSettings
from memdeck_core.store.output import atomic_write, first_bytes
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import as_text, parse_object

MIRROR_LINE = re.compile(
    r"^(?P<head>- \d{4}-\S+ \[[^:\]\s]*:(?P<scope>[^\]\n]*)\](?: agent=\S+)?(?: source=\S+)? )"
    r"(?P<text>[^\n]*?)(?P<end>\r?\n|\Z)",
    re.MULTILINE,
)

_LONGEST_LINE_TEXT = 500
_LARGEST_RECORD_BYTES = 100_000_000


def is_chunk(row: Row) -> bool:
    """Tell whether a row is a chunk of a file, rather than a memory of its own."""
    return (row["id"] or "").startswith("corpus:")


def line_text(text: str | None) -> str:
    """Return a text as the mirror has it. JavaScript measures its length in UTF-16 units."""
    units = (text or "").replace("\n", " ").encode("utf-16-le", errors="replace")
    return units[: 2 * _LONGEST_LINE_TEXT].decode("utf-16-le", errors="replace")


def with_lines_changed(text: str, new_texts: dict[str, str | None]) -> str:
    """Return a file or chunk in which these lines' texts are replaced, or None removes the line."""

    def change(line: re.Match[str]) -> str:
        new_text = new_texts.get(line["text"], line["text"])
        return "" if new_text is None else f"{line['head']}{new_text}{line['end']}"

    return MIRROR_LINE.sub(change, text)


def changed_lines(
    old_rows: Sequence[Row], new_rows: Sequence[Row], staying: Sequence[str | None]
) -> dict[str, str | None]:
    """Return what becomes of the lines of replaced rows, as `with_lines_changed` takes it.

    A line has no id, so it is left alone while one of the `staying` memories has the same text.
    """
    new_texts = {row["id"]: line_text(row["text"]) for row in new_rows}
    still_stored = {*map(line_text, staying), *new_texts.values()}
    changes = {
        line_text(row["text"]): new_texts.get(row["id"]) for row in old_rows if not is_chunk(row)
    }
    return {old: new for old, new in changes.items() if old not in still_stored}


@dataclass(frozen=True)
class Mirror:
    """The Markdown files of one store. Rows here are in the plugin's columns."""

    settings: OpenClawSettings
    record_file: Path
    """This says, for each id, where the text that was removed with its row stood."""

    def files(self) -> list[Path]:
        """Return every Markdown file that the plugin mirrors to or indexes."""
        folders = [workspace / "memory" for workspace in self.settings.workspaces]
        paths: list[Path] = []
        for folder in (*folders, *self.settings.mirror_folders):
            paths += folder.rglob("*.md")
        for workspace in self.settings.workspaces:
            paths += [workspace / name for name in ("MEMORY.md", "DREAMS.md")]
        return sorted({path.resolve() for path in paths if path.is_file()})

    def files_with_lines(self, texts: dict[str, str | None]) -> list[Path]:
        """Return the files that have a line with one of these texts."""
        if not texts:
            return []
        return [path for path in self.files() if any(_lines_among(_read(path), texts))]

    def file_of(self, chunk: Row) -> Path | None:
        """Return the Markdown file that a chunk is from. The home may have moved since."""
        metadata = read_metadata(chunk["metadata"])
        indexed_name = Path(as_text(metadata.get("corpus_workspace_dir"))).name
        workspaces = [each for each in self.settings.workspaces if each.name == indexed_name]
        candidates = [as_text(metadata.get("corpus_absolute_path"))]
        candidates += [str(each / as_text(metadata.get("corpus_path"))) for each in workspaces]
        paths = [Path(candidate).resolve() for candidate in candidates if "\0" not in candidate]
        files = self.files()  # A stored path is untrusted, so it can only choose among these.
        return next((path for path in paths if path in files), None)

    def follow(
        self, old_rows: Sequence[Row], new_rows: Sequence[Row], staying: Sequence[str | None]
    ) -> None:
        """Change the files as the rows are about to change. This is safe to repeat."""
        places = parse_object(first_bytes(self.record_file, _LARGEST_RECORD_BYTES).decode()) or {}
        old_ids = {row["id"] for row in old_rows}
        # Backwards, since each place was noted after the texts before it had been taken out.
        returning = {row["id"]: row for row in new_rows if row["id"] not in old_ids}
        for row_id in [each for each in reversed(places) if each in returning]:
            copies: Counter[tuple[str, str]] = Counter()
            for place in reversed(places.pop(row_id)):
                line = (place["path"], place["head"])
                copies[line] += 1
                self._put_back(returning[row_id], place, copies[line])
            self._save(places)

        self._change_lines(old_rows, changed_lines(old_rows, new_rows, staying), places)
        new_texts = {row["id"]: row["text"] for row in new_rows}
        for chunk in filter(is_chunk, old_rows):
            if chunk["text"] and new_texts.get(chunk["id"]) != chunk["text"]:
                self._change_chunk(chunk, new_texts.get(chunk["id"]), places)

    def _change_lines(
        self, old_rows: Sequence[Row], new_texts: dict[str, str | None], places: dict[str, Any]
    ) -> None:
        ids = {line_text(row["text"]): row["id"] for row in old_rows}
        for path in self.files_with_lines(new_texts):
            content = _read(path)
            for line in reversed(list(_lines_among(content, new_texts))):
                if new_texts[line["text"]] is None:
                    place = _place(path, content, line.start(), line["head"], line["end"])
                    row_id = ids[line["text"]]
                    places[row_id] = [*places.pop(row_id, []), place]
            self._save(places)
            _write(path, with_lines_changed(content, new_texts))

    def _change_chunk(self, chunk: Row, new_text: str | None, places: dict[str, Any]) -> None:
        path = self.file_of(chunk)
        if path is None:
            return
        content = _read(path)
        old_text = _with_line_ends_of(content, chunk["text"])
        found = re.search(f"^{re.escape(old_text)}(\r?\n|\\Z)", content, re.MULTILINE)
        if found is None:
            return
        if new_text is None:
            places[chunk["id"]] = [_place(path, content, found.start(), "", found[1])]
            self._save(places)
            replacement = ""
        else:
            replacement = _with_line_ends_of(content, new_text) + found[1]
            if old_text in replacement and replacement in content:
                return  # Its lines are back already, with the memories that they mirror.
        _write(path, content[: found.start()] + replacement + content[found.end() :])

    def _put_back(self, row: Row, place: dict[str, Any], copies: int) -> None:
        """Put a text back where it stood, unless the file already has that many copies of it."""
        path = Path(place["path"])
        if not path.is_file():
            return
        content = _read(path)
        text = _with_line_ends_of(content, row["text"]) if is_chunk(row) else line_text(row["text"])
        passage = f"{place['head']}{text}"
        if len(re.findall(f"^{re.escape(passage)}\r?$", content, re.MULTILINE)) >= copies:
            return
        lines = content.split("\n")
        start = min(sum(len(line) + 1 for line in lines[: place["line"]]), len(content))
        before = content[:start]
        if before and not before.endswith("\n"):
            before += "\n"
        end = place["end"] or ("\n" if content[start:] else "")
        _write(path, f"{before}{passage}{end}{content[start:]}")

    def _save(self, places: dict[str, Any]) -> None:
        self.record_file.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(self.record_file) as file:
            file.write(json.dumps(places).encode())


def _lines_among(content: str, texts: dict[str, str | None]) -> Iterator[re.Match[str]]:
    return (line for line in MIRROR_LINE.finditer(content) if line["text"] in texts)


def _place(path: Path, content: str, start: int, head: str, end: str) -> dict[str, Any]:
    return {"path": str(path), "line": content.count("\n", 0, start), "head": head, "end": end}


def _with_line_ends_of(content: str, text: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", "\r\n") if "\r\n" in content else text


def _read(path: Path) -> str:
    return path.read_bytes().decode(errors="surrogateescape")


def _write(path: Path, content: str) -> None:
    with rewriting(path) as file:
        file.write(content.encode(errors="surrogateescape"))

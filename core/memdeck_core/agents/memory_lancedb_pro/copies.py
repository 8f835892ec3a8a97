"""The files beside the table in which the plugin repeats a memory, and how each loses a text."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from memdeck_core.adapter.copies import AgentCopy, JsonLinesCopy, cut_strings
from memdeck_core.agents.memory_lancedb_pro.metadata import (
    content_of,
    outdated_fact_key,
    read_metadata,
    title_of,
    whole_text,
    write_metadata,
)
from memdeck_core.agents.memory_lancedb_pro.mirror import MIRROR_LINE, line_text
from memdeck_core.text.jsontext import as_text
from memdeck_core.text.quotes import REDACTED, Quotes

_DIGESTS = ("corpus_content_sha256", "corpus_document_sha256")
"""A short secret could be guessed from the digest of the chunk or the file that held it."""


def side_files(store: Path) -> Iterator[AgentCopy]:
    """Yield the backups and logs that the plugin keeps in and beside its store's folder."""
    for path in sorted(store.parent.glob("backups/memory-backup-*.jsonl")):
        yield DailyBackup(path, "daily backup")
    for path in sorted(store.parent.glob("admission-audit/*.jsonl")):
        yield JsonLinesCopy(path, "log of rejected memories")
    for path in sorted(store.glob(".legacy-timestamp-backfill-backups/*")):
        if path.is_file():
            yield AgentCopy(path, "backup of a migration")


def derived_texts(rows: pa.Table, quotes: Quotes) -> set[str]:
    """Return the parts and forms in which the plugin keeps what these rows are about to lose."""
    going: set[str] = set()
    staying: set[str] = set()
    for row in rows.select(["text", "metadataJson"]).to_pylist():
        text = row["text"] or ""
        metadata = read_metadata(row["metadataJson"])
        title = title_of(text, metadata)
        parts = going if quotes.is_one(text) else staying
        parts.update([title, line_text(title), content_of(metadata)])
        if quotes.in_text(text):
            going.update(as_text(metadata.get(key)) for key in _DIGESTS)
        if quotes.in_text(text) and not quotes.is_one(text):
            going.add(outdated_fact_key(metadata, quotes.cut_from(text), text) or "")
    return going - staying - {""}


class MarkdownNote(AgentCopy):
    """A note in a workspace, which may have lines of the mirror."""

    def holds(self, quotes: Quotes) -> bool:
        """Return whether the note holds a quotation, or mirrors an erased text however short."""
        if super().holds(quotes):
            return True
        lines = MIRROR_LINE.finditer(self.path.read_bytes().decode(errors="replace"))
        return any(quotes.is_one(line["text"]) for line in lines)

    def cut_text(self, text: str, quotes: Quotes) -> str:
        """Drop the lines that mirror an erased memory, and cut quotations out of the rest."""

        def unless_erased(line: re.Match[str]) -> str:
            return "" if quotes.is_one(line["text"]) else line[0]

        return quotes.cut_from(MIRROR_LINE.sub(unless_erased, text))


class DailyBackup(JsonLinesCopy):
    """A backup has a row on each line. Its metadata is JSON inside a string, so escaped twice."""

    def line_holds(self, line: bytes, quotes: Quotes) -> bool:
        """Return whether cutting would change the line's row."""
        record = read_metadata(line.decode(errors="replace"))
        if not record:
            return super().line_holds(line, quotes)
        return bool(self.cut_record(record, quotes) != record)

    def cut_record(self, record: Any, quotes: Quotes) -> Any:
        """Drop the row of an erased memory, and cut quotations out of any other."""
        if not isinstance(record, dict) or not isinstance(record.get("metadata"), str):
            return cut_strings(record, quotes)
        cell = record["metadata"]
        text = whole_text(as_text(record.get("text")), read_metadata(cell)) or ""
        if quotes.is_one(text):
            return None
        if not quotes.in_text(text) and not quotes.in_cell(cell, "metadataJson"):
            return record
        cell = quotes.cut_cell(cell, "metadataJson")
        metadata = read_metadata(cell)
        if outdated_fact_key(metadata, quotes.cut_from(text), text):
            cell = write_metadata(metadata | {"fact_key": REDACTED}, cell)
        return record | {"text": quotes.cut_from(as_text(record.get("text"))), "metadata": cell}

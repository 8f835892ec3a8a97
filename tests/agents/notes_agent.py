"""An agent that exists only in tests. It keeps each memory in a Markdown file.

It has no Lance table, vectors, events, transcripts or ranking, so it shows how little an adapter
needs, and that memdeck works without the rest.
"""

import json
from pathlib import Path

import pyarrow as pa

from memdeck_core.adapter.agent import Agent, Capability
from memdeck_core.adapter.source import MemorySnapshot, MemorySource, SourceStore
from memdeck_core.config.agent import Installation
from memdeck_core.errors import NoStoreError
from memdeck_core.store.output import atomic_write

SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "text": pa.string(),
        "scope": pa.string(),
        "timestamp": pa.float64(),
        "metadataJson": pa.string(),
        "colour": pa.string(),  # memdeck knows nothing of this column, and must keep it.
    }
)


def write_note(folder, row):
    """Write a note as the agent does: a line of JSON, and then the text."""
    header = {name: row.get(name) for name in SCHEMA.names if name not in ("id", "text")}
    folder.mkdir(parents=True, exist_ok=True)
    with atomic_write(folder / f"{row['id']}.md") as file:
        file.write(f"{json.dumps(header)}\n{row['text']}".encode())


def read_note(path):
    header, _, text = path.read_bytes().decode().partition("\n")
    return {"id": path.stem, "text": text, **json.loads(header)}


class NotesSource(MemorySource):
    def __init__(self, folder):
        self.folder = folder

    def check(self):
        if not self.folder.is_dir():
            raise NoStoreError(f"There are no notes in {self.folder}.", "Name them with --store.")

    def revision(self):
        states = [(path.name, path.stat()) for path in self._notes()]
        return repr([(name, s.st_ino, s.st_size, s.st_mtime_ns) for name, s in states])

    def snapshot(self):
        return MemorySnapshot(pa.Table.from_pylist(list(map(read_note, self._notes())), SCHEMA))

    def commit(self, rows, deleted):
        for row in rows.to_pylist():
            write_note(self.folder, row)
        for memory_id in deleted:
            (self.folder / f"{memory_id}.md").unlink(missing_ok=True)

    def files(self):
        return sorted(self.folder.glob("*"))

    def _notes(self):
        return sorted(self.folder.glob("*.md"))


class Notes(Agent):
    name = "notes"
    title = "Notes"
    component = "the notebook"
    capabilities = frozenset({Capability.WRITE, Capability.ERASE})

    @classmethod
    def find_installation(cls, places):
        return Installation(store="~/.notes")

    def scope_of(self, folder):
        return f"project:{folder.name}"

    def open_store(self):
        settings = self.deck.settings
        return SourceStore(settings, NotesSource(Path(settings.store)))

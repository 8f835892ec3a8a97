"""Homes with OpenClaw's memory plugins, and reading and writing their tables as the plugins do."""

import json
import tarfile
from dataclasses import dataclass
from pathlib import Path

import lance
import pyarrow as pa

from memdeck_core.models.builtin import BUILTIN_MODEL, BuiltinEmbedder
from tests.support.stores import Fixture

PRO = "memory-lancedb-pro"
PLAIN = "memory-lancedb"


@dataclass(frozen=True)
class PluginHome:
    """A home that a real plugin wrote, unpacked, with its right answers."""

    home: Path
    store: Path
    expected: dict

    @classmethod
    def unpack(cls, plugin, home, archive="home.tar.gz"):
        with tarfile.open(Fixture.root / plugin / archive) as files:
            files.extractall(home, filter="data")
        expected = json.loads((Fixture.root / plugin / "expected.json").read_text("utf-8"))
        return cls(home, home / expected["store"], expected)

    @property
    def planted(self):
        return self.expected["planted"]

    def dataset(self):
        return lance.dataset(self.store / "memories.lance")

    def rows(self):
        """Return the table's rows by id, in the plugin's own columns."""
        return {row["id"]: row for row in self.dataset().to_table().to_pylist()}

    def metadata(self, memory_id):
        return json.loads(self.rows()[memory_id]["metadata"])

    def notes(self):
        """Return the content and the modification time of every Markdown file."""
        paths = self.home.rglob("*.md")
        return {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}

    def files_with(self, text):
        """Return every file of the home that has the text, in any case, as an index would."""
        files = (path for path in self.home.rglob("*") if path.is_file())
        return [path for path in files if text.lower().encode() in path.read_bytes().lower()]


def configure_openclaw(folder, plugin, **settings):
    """Write a settings file, in the state folder, that gives the plugin these settings."""
    folder.mkdir(parents=True, exist_ok=True)
    content = {"plugins": {"entries": {plugin: {"config": settings}}}}
    (folder / "openclaw.json").write_text(json.dumps(content))


def append_row(folder, row):
    """Append one row with the built-in embedder's vector, and create the table if need be."""
    [vector] = BuiltinEmbedder().embed([row["text"] or ""])
    rows = pa.Table.from_pylist([row])
    vectors = pa.array([vector], pa.list_(pa.float32(), len(vector)))
    uri = folder / "memories.lance"
    rows = rows.add_column(2, "vector", vectors)
    if uri.exists():
        lance.write_dataset(rows.cast(lance.dataset(uri).schema), uri, mode="append")
    else:
        lance.write_dataset(rows, uri, data_storage_version="2.0")


def pro_row(memory_id, text, scope="global", timestamp=1.79e12, **metadata):
    copies = {"l0_abstract": text, "l1_overview": f"- {text}", "l2_content": text}
    return {
        "id": memory_id,
        "text": text,
        "category": "fact",
        "scope": scope,
        "importance": 0.7,
        "timestamp": float(timestamp),
        "metadata": json.dumps(copies | metadata),
    }


def write_as_pro(folder, row):
    _name_in_settings(folder, PRO)
    append_row(folder, pro_row(row["id"], row["text"], row["scope"], row["timestamp"]))


def write_as_plain(folder, row):
    _name_in_settings(folder, PLAIN)
    columns = {"importance": 0.7, "category": "fact", "createdAt": float(row["timestamp"])}
    append_row(folder, {"id": row["id"], "text": row["text"], **columns, "agentId": row["scope"]})


def _name_in_settings(folder, plugin):
    embedding = {"model": BUILTIN_MODEL}
    configure_openclaw(Path.home() / ".openclaw", plugin, dbPath=str(folder), embedding=embedding)

"""Real stores for tests: the plugin's own, and small ones made on the spot."""

import hashlib
import json
import tarfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.store.tables.common import MEMORIES

NOW = 1_798_117_200_000
SCOPE = "project:0123456789abcdef"
OLD_STORES = ("v0.1.1", "v0.2.0", "v0.5.0", "v0.1.1-then-v0.8.3", "dimension-change")
HOSTILE_TEXTS = (
    "markup [/x] and [bold]more[/bold]",
    "escape \x1b[31mred\x1b]0;title\x07 and \u202eoverride",
    "部署前必須先執行資料庫遷移。",
    "long " * 20_000,
)


@dataclass(frozen=True)
class Fixture:
    """One of the stores in tests/fixtures, unpacked, with its right answers."""

    root: ClassVar[Path] = Path(__file__).resolve().parents[1] / "fixtures"

    store: Path
    expected: dict
    now: int

    @classmethod
    def home(cls, name, into):
        _unpack(cls.root / name / "home.tar.gz", into)
        expected = json.loads((cls.root / name / "expected.json").read_text("utf-8"))
        return cls(into / ".opencode/memory/lancedb", expected, expected["about"]["now"])

    @classmethod
    def old(cls, name, into):
        _unpack(cls.root / "old" / f"{name}.tar.gz", into)
        expected = json.loads((cls.root / "old/expected.json").read_text("utf-8"))
        return cls(into / "lancedb", expected[name], NOW + 2 * 86_400_000)

    def deck(self, embedder="none", **options):
        settings = load_settings(store=self.store, embedder=embedder, **options)
        return Deck(settings, clock=lambda: self.now, actor="tester")

    def scope(self, folder_name):
        """The id of the scope whose project folder has this name."""
        scopes = self.expected["scopes"].items()
        return next(s for s, about in scopes if Path(about["directory"] or "").name == folder_name)


def make_deck(folder, *, embedder="builtin", now=NOW, **options):
    """A deck on the store in `folder`, which is created if need be."""
    settings = load_settings(store=folder, embedder=embedder, **options)
    deck = Deck(settings, clock=lambda: now, actor="tester")
    if not Path(folder).exists():
        deck.store.create(BuiltinEmbedder.width)
    return deck


def add_memories(deck, *texts, **columns):
    """Append a row for each text, a second apart and newest last. Returns their ids."""
    embedder = BuiltinEmbedder()
    first = deck.store.snapshot(MEMORIES).count()
    rows = [
        {
            "id": _repeatable_id(f"{first + place} {text}"),
            "text": text,
            "vector": vector,
            "scope": SCOPE,
            "timestamp": deck.now() - 86_400_000 + (first + place) * 1000,
            "embeddingModel": embedder.model,
            "vectorDim": embedder.width,
            **columns,
        }
        for place, (text, vector) in enumerate(zip(texts, embedder.embed(texts), strict=True))
    ]
    deck.store.table(MEMORIES).append(rows)
    return [row["id"] for row in rows]


def fingerprint(folder):
    """A digest of each file under `folder`, SQLite's -wal and -shm files aside."""
    return {
        str(path.relative_to(folder)): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(Path(folder).rglob("*"))
        if path.is_file() and not path.name.endswith(("-wal", "-shm"))
    }


def _repeatable_id(seed):
    """Return an id that looks as random as the plugin's, since erasure replaces a hashed one."""
    return str(uuid.UUID(bytes=uuid.uuid5(uuid.NAMESPACE_OID, seed).bytes, version=4))


def _unpack(archive, into):
    with tarfile.open(archive) as tar:
        tar.extractall(into, filter="data")

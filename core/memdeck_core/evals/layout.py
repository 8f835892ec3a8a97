"""Where things lie in an eval store."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.evals.files import make_folder
from memdeck_core.store.kept_files import eval_folder, state_root, used_folder_record
from memdeck_core.store.location import require_local
from memdeck_core.store.output import atomic_write
from memdeck_core.store.tables.spec import DEFAULT_USER


@dataclass(frozen=True)
class EvalStore:
    root: Path

    @classmethod
    def of(cls, deck: Deck, chosen: Path | None = None) -> "EvalStore":
        return cls(folder_for(deck, chosen, eval_folder(deck.settings)))

    @property
    def benchmarks(self) -> Path:
        return self.root / "benchmarks"

    @property
    def runs(self) -> Path:
        return self.root / "runs"

    @property
    def shadow(self) -> Path:
        return self.root / "shadow"

    @property
    def tunings(self) -> Path:
        return self.root / "tunings"

    def record_use(self, deck: Deck) -> None:
        """Record memdeck's own parts of this store for erasure. Call it before writing."""
        for part in (self.benchmarks, self.runs, self.shadow, self.tunings):
            record_folder(deck, part)


def record_folder(deck: Deck, folder: Path) -> None:
    """Note a folder in the data folder, so that erasure finds it whatever the settings then say."""
    folder = folder.resolve()
    record = used_folder_record(deck.settings, folder)
    if folder.is_relative_to(state_root(deck.settings).resolve()) or record.exists():
        return
    make_folder(record.parent)
    with atomic_write(record) as file:
        file.write(os.fsencode(folder))


def folder_for(deck: Deck, chosen: Path | None, configured: Path) -> Path:
    """In the configured one, each user but the default has a folder of the same layout."""
    folder = require_local(chosen or configured).absolute()
    if chosen or (user := deck.store.user) == DEFAULT_USER:
        return folder
    return folder / "users" / hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]

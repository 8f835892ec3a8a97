"""Where things lie in an eval store."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.store.kept_files.evals import eval_folder
from memdeck_core.store.location import require_local
from memdeck_core.store.spec import DEFAULT_USER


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

    def erasure_warning(self, deck: Deck) -> str | None:
        """For whatever is about to write stored text here."""
        if self.root.resolve().is_relative_to(eval_folder(deck.settings).resolve()):
            return None
        return (
            f"{self.root} now holds stored text, and `memdeck erase` will not reach it there "
            "unless evalStoreDir names it."
        )


def folder_for(deck: Deck, chosen: Path | None, configured: Path) -> Path:
    """In the configured one, each user but the default has a folder of the same layout."""
    folder = require_local(chosen or configured).absolute()
    if chosen or (user := deck.store.user) == DEFAULT_USER:
        return folder
    return folder / "users" / hashlib.sha256(user.encode(errors="surrogatepass")).hexdigest()[:32]

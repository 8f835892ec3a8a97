"""Exporting memories. It only looks at the store."""

from dataclasses import dataclass
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.archive import is_archive
from memdeck_core.store.output import whole_file
from memdeck_core.transfer.formats import format_of
from memdeck_core.transfer.selection import Selection


@dataclass(frozen=True)
class Export:
    file: str
    format: str
    memories: int
    bytes: int


def export(
    deck: Deck,
    path: Path,
    scope: str | None = None,
    *,
    format_name: str | None = None,
    hidden: bool = True,
    replace: bool = True,
) -> Export:
    """Write the memories of one scope, or of all; merged and disabled ones too if `hidden`."""
    format_ = format_of(path, format_name)
    if not replace and path.exists():
        raise RefusedError(f"{path} already exists.", "Choose another name.")
    if is_archive(path):
        raise RefusedError(f"{path} is an archive, perhaps the only copy.", "Choose another name.")
    selection = Selection(deck.memories(), scope, hidden, scope_names(deck))
    with whole_file(path, deck.store.location) as file:
        format_.write(selection, file)
    return Export(str(path), format_.name, selection.memories.num_rows, path.stat().st_size)

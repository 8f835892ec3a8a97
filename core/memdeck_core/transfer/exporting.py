"""Exporting memories. It only looks at the store."""

from dataclasses import dataclass
from pathlib import Path

from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.archive import is_archive
from memdeck_core.store.output import atomic_write, check_output, first_bytes
from memdeck_core.transfer.formats import format_of, is_export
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
    force: bool = False,
) -> Export:
    """Write the memories of one scope, or of all; merged and disabled ones too if `hidden`.

    With `replace`, an earlier export of that name is replaced. Any other file needs `force`.
    """
    format_ = format_of(path, format_name)
    if not replace and path.exists():
        raise RefusedError(f"{path} already exists.", "Choose another name.")
    if is_archive(path):
        raise RefusedError(f"{path} is an archive, perhaps the only copy.", "Choose another name.")
    target = check_output(path, deck.store.location)
    if not force and first_bytes(target, 1) and not is_export(target):
        raise RefusedError(
            f"{path} exists, and is not a file that `memdeck export` wrote.",
            "Choose another name, or add --force to replace it.",
        )
    selection = Selection(deck.memories(), scope, hidden, scope_names(deck))
    with atomic_write(path, deck.store.location) as file:
        format_.write(selection, file)
    return Export(str(path), format_.name, selection.memories.num_rows, path.stat().st_size)

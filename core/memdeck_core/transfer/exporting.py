"""Exporting memories to a file. This only looks at the store."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.archive import is_archive
from memdeck_core.store.arrow import conform
from memdeck_core.store.memories import ACTIVE, Memories, status_of
from memdeck_core.store.output import atomic_write, check_output, first_bytes
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.transfer.formats import format_of, is_export


@dataclass(frozen=True)
class ExportResult:
    """What an export wrote."""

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
) -> ExportResult:
    """Write the memories of one scope, or of all. With `hidden`, merged and disabled ones go too.

    With `replace`, an earlier export of that name is replaced. Any other file needs `force`.
    """
    file_format = format_of(path, format_name)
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
    memories = deck.memories()
    selected = memories.within(None if scope is None else [scope], hidden=hidden)
    if file_format.lossless:
        rows = _rows_as_stored(memories, scope, hidden=hidden)
    else:
        rows = _with_scope_names(deck, selected.sort_by("timestamp"))
    with atomic_write(path, deck.store.location) as file:
        file_format.write(rows, file)
    return ExportResult(str(path), file_format.name, selected.num_rows, path.stat().st_size)


def _rows_as_stored(memories: Memories, scope: str | None, *, hidden: bool) -> pa.Table:
    """Return every row and column as stored, in today's schema."""
    snapshot = memories.snapshot
    rows = snapshot.read_all() if scope is None else snapshot.select("scope", [scope])
    extra = [field for field in rows.schema if field.name not in MEMORIES.schema.names]
    rows = conform(rows, pa.schema([*MEMORIES.schema, *extra]), MEMORIES.defaults)
    return rows if hidden else rows.filter(pc.equal(status_of(rows), ACTIVE))


def _with_scope_names(deck: Deck, rows: pa.Table) -> pa.Table:
    names = scope_names(deck)
    column = [names.get(scope, scope) for scope in rows["scope"].to_pylist()]
    return rows.append_column("scopeName", pa.array(column, pa.string()))

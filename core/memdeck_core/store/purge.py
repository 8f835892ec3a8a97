"""Getting deleted rows out of every file. Each step closes a way for text to survive."""

from contextlib import suppress
from functools import partial

from memdeck_core.errors import StoreError
from memdeck_core.progress import Progress
from memdeck_core.store import upkeep
from memdeck_core.store.store import Store
from memdeck_core.store.table import Table
from memdeck_core.store.tables.plugin import MEMORIES


def purge(store: Store, progress: Progress) -> None:
    """Leave each of the user's tables with one version, and only the files that it needs."""
    tables = [table for table in upkeep.own_tables(store) if table.snapshot().exists]
    for done, table in enumerate(tables):
        progress("Rewriting the store's files", done, len(tables))
        was_indexed = table.commit(partial(_let_go, table))
        upkeep.compact(table)
        if was_indexed and table.spec is MEMORIES:
            with suppress(StoreError):  # Too few rows are left to index; nothing needs one.
                upkeep.index_memories(table)
        upkeep.remove_old_versions(table)
        table.commit(partial(_sweep, table))


def _let_go(table: Table) -> bool:
    dataset = table.open()
    for tag in dataset.tags.list():  # A tag keeps its version, and that version's files.
        dataset.tags.delete(tag)
    indexes = dataset.describe_indices()
    for index in indexes:  # A text index keeps its words through compaction.
        dataset.drop_index(index.name)
    # The last commit's filter stays in its manifest, and another tool's could quote anything.
    dataset.update_config({"memdeck.purged": str(dataset.version)})
    return bool(indexes)


def _sweep(table: Table) -> None:
    """Remove what Lance's cleanup spares: files that are dated after the latest version."""
    dataset, root = table.open(), f"{table.name}.lance"
    needed = {file.path for part in dataset.get_fragments() for file in part.metadata.files}
    needed.update(part.uuid for index in dataset.describe_indices() for part in index.segments)
    for folder in ("data", "_indices"):
        for path in table.location.walk(f"{root}/{folder}"):
            if path.split("/")[2] not in needed:
                table.location.delete(path)

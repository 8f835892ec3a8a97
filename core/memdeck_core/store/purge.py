"""Getting deleted rows out of every file. Each step closes a way for text to survive."""

import lance

from memdeck_core.progress import Progress
from memdeck_core.store import upkeep
from memdeck_core.store.store import Store
from memdeck_core.store.table import Table


def purge(store: Store, progress: Progress) -> None:
    tables = upkeep.every_table(store)
    for done, table in enumerate(tables):
        progress("Rewriting the store's files", done, len(tables))
        table.commit(lambda table=table: _let_go(table))  # type: ignore[misc]
        upkeep.compact(table)
        upkeep.remove_old_versions(table)


def _let_go(table: Table) -> None:
    dataset = lance.dataset(table.uri)
    for tag in dataset.tags.list():  # A tag keeps its version, and that version's files.
        dataset.tags.delete(tag)
    for index in dataset.describe_indices():  # A text index keeps words through compaction.
        dataset.drop_index(index.name)

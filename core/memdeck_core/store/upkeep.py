"""Compacting a table, indexing it, and removing its old versions."""

from datetime import timedelta

from memdeck_core.store.damage import unreadable_manifests
from memdeck_core.store.failures import LANCE_ERRORS
from memdeck_core.store.registry import all_tables
from memdeck_core.store.spec import VECTOR
from memdeck_core.store.store import Store
from memdeck_core.store.table import Table

_HISTORY_KEY = "lance.auto_cleanup.older_than"
_INTERVAL_KEY = "lance.auto_cleanup.interval"
_ROWS_IN_A_CELL = 1024
"""The vector index groups similar vectors into cells of about this size."""
_PLUGIN_INDEX_NAMES = ("vector_idx", "text_idx")


def own_tables(store: Store) -> list[Table]:
    """Each registered table that this store's user has on disk."""
    on_disk = set(store.location.tables())
    tables = (store.table(spec) for spec in all_tables().values())
    return [table for table in tables if table.name in on_disk]


def every_table(store: Store) -> list[Table]:
    """As `own_tables`, for every user."""
    stores = (store if user == store.user else store.for_user(user) for user in store.users())
    return [table for each in stores for table in own_tables(each)]


def compact(table: Table) -> None:
    """Join small fragments and drop deleted rows from them. Safe beside a running plugin."""
    table.commit(lambda: table.open().optimize.compact_files(materialize_deletions_threshold=0.0))


def remove_old_versions(table: Table) -> None:
    """Leave only the latest version and tagged ones. It would break a running plugin."""

    def clean_up() -> None:
        # Unverified files are those that no manifest names, such as a crashed write's.
        table.open().cleanup_old_versions(
            older_than=timedelta(0),
            delete_unverified=True,
            error_if_tagged_old_versions=False,
        )

    def attempt() -> None:
        try:
            clean_up()
        except LANCE_ERRORS:
            # One broken old manifest stops the cleanup of all, and was about to go anyway.
            if table.snapshot().damage:
                raise
            for name in unreadable_manifests(table.location, table.name):
                table.location.delete(f"{table.name}.lance/_versions/{name}")
            clean_up()

    table.commit(attempt)


def index_memories(table: Table) -> None:
    """Build both indexes of a memories table, and remove those that the plugin built.

    The plugin looks for indexes named `vector` and `text`, but names its own `vector_idx` and
    `text_idx`. Left to itself, it builds both again at every start.
    """
    from lancedb.index import FTS, IvfSq  # Slow to import.

    def attempt() -> None:
        memories = table.location.open_with_lancedb(table.name)
        # The plugin does not see an index that uses a newer tokenizer, such as "icu" or "code".
        # LanceDB's stop words include some that search counts, such as "between" and "not".
        text_index = FTS(base_tokenizer="simple", remove_stop_words=False)
        memories.create_index("text", config=text_index, name="text", replace=True)
        if table.snapshot().vector_width:  # Only vectors of a fixed width can be indexed.
            cell_count = 1 + memories.count_rows() // _ROWS_IN_A_CELL
            vector_index = IvfSq(distance_type="cosine", num_partitions=cell_count)
            memories.create_index(VECTOR, config=vector_index, name=VECTOR, replace=True)
        for index in table.open().describe_indices():
            if index.name in _PLUGIN_INDEX_NAMES:
                memories.drop_index(index.name)

    table.commit(attempt)


def keep_history(table: Table, days: int) -> None:
    """Set how old a version must be for a commit, the plugin's included, to remove it."""

    def attempt() -> None:
        dataset = table.open()
        interval = dataset.config().get(_INTERVAL_KEY, "20")
        dataset.update_config({_HISTORY_KEY: f"{days}days", _INTERVAL_KEY: interval})

    table.commit(attempt)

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
    """Build the indexes under the names that the plugin looks for.

    It looks for `vector` and `text` but names its own `vector_idx` and `text_idx`, so left to
    itself it builds both again at every start.
    """

    def attempt() -> None:
        dataset = table.open()
        # The plugin's Lance does not list an index with a newer tokenizer, such as ICU's.
        # Lance's stop words include some that search counts, such as "between" and "not".
        dataset.create_scalar_index(
            "text", "INVERTED", name="text", base_tokenizer="simple", remove_stop_words=False
        )
        if table.snapshot().vector_width:  # Lance indexes only vectors of a fixed width.
            dataset.create_index(
                VECTOR,
                "IVF_SQ",
                name="vector",
                metric="cosine",
                num_partitions=1 + dataset.count_rows() // _ROWS_IN_A_CELL,
                replace=True,
            )
        for index in dataset.describe_indices():
            if index.name in _PLUGIN_INDEX_NAMES:
                dataset.drop_index(index.name)

    table.commit(attempt)


def keep_history(table: Table, days: int) -> None:
    """Set how old a version must be for a commit, the plugin's included, to remove it."""

    def attempt() -> None:
        dataset = table.open()
        interval = dataset.config().get(_INTERVAL_KEY, "20")
        dataset.update_config({_HISTORY_KEY: f"{days}days", _INTERVAL_KEY: interval})

    table.commit(attempt)

"""Compacting a table, and removing its old versions."""

from datetime import timedelta

import lance

from memdeck_core.store.registry import all_tables
from memdeck_core.store.store import Store
from memdeck_core.store.table import Table

_HISTORY_KEY = "lance.auto_cleanup.older_than"
_INTERVAL_KEY = "lance.auto_cleanup.interval"


def every_table(store: Store) -> list[Table]:
    """Each table on disk that is the plugin's or memdeck's, for every user."""
    on_disk = set(store.location.tables())
    stores = [store if user == store.user else store.for_user(user) for user in store.users()]
    tables = (each.table(spec) for each in stores for spec in all_tables().values())
    return [table for table in tables if table.name in on_disk and table.snapshot().exists]


def compact(table: Table) -> None:
    """Join small fragments and drop deleted rows from them. Safe beside a running plugin."""
    table.commit(
        lambda: lance.dataset(table.uri).optimize.compact_files(materialize_deletions_threshold=0.0)
    )


def remove_old_versions(table: Table) -> None:
    """Leave only the latest version, and only its files. It would break a running plugin."""

    def attempt() -> None:
        dataset = lance.dataset(table.uri)
        # Unverified files are those that no manifest names, such as a crashed write's.
        dataset.cleanup_old_versions(
            older_than=timedelta(0),
            delete_unverified=table.location.folder is not None,
            error_if_tagged_old_versions=False,
        )

    table.commit(attempt)


def keep_history(table: Table, days: int) -> None:
    """Set how old a version must be for a commit, the plugin's included, to remove it."""

    def attempt() -> None:
        dataset = lance.dataset(table.uri)
        interval = dataset.config().get(_INTERVAL_KEY, "20")
        dataset.update_config({_HISTORY_KEY: f"{days}days", _INTERVAL_KEY: interval})

    table.commit(attempt)

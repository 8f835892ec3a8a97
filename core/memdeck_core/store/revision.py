"""Telling cheaply whether anything in a store has changed."""

from memdeck_core.store.store import Store
from memdeck_core.store.tables.plugin import EVENTS, MEMORIES


def revision(store: Store) -> int:
    """A number that differs after a commit to any table. Compare it within one process only."""
    location = store.location
    manifests = tuple(
        (table, frozenset(location.files(f"{table}.lance/_versions")))
        for table in location.tables()
    )
    # A restored table can have the same manifests' names, but never the same snapshot.
    return hash((manifests, store.snapshot(MEMORIES), store.snapshot(EVENTS)))

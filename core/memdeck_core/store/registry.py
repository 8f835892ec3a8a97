"""The list of every table, which erasure, decommissioning and backup walk."""

from functools import cache

from memdeck_core.discovery import members
from memdeck_core.store import tables
from memdeck_core.store.spec import TableSpec
from memdeck_core.store.tables.journal import LOG, images_of


@cache
def declared_tables() -> tuple[TableSpec, ...]:
    """The tables that `memdeck_core.store.tables` declares."""
    return tuple(spec for spec in members(tables) if isinstance(spec, TableSpec))


@cache
def all_tables() -> dict[str, TableSpec]:
    """By name: the declared tables, and the journal's images of each."""
    images = (images_of(spec) for spec in declared_tables() if spec is not LOG)
    return {spec.name: spec for spec in (*declared_tables(), *images)}

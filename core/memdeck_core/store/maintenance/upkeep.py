"""Rewriting a table's files: to compact it, to change its vectors' width, or to erase for good."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from functools import partial
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.progress import Progress
from memdeck_core.store.arrow import conform, with_column
from memdeck_core.store.events import typed_forms
from memdeck_core.store.indexes import index_memories
from memdeck_core.store.location import LANCE_ERRORS
from memdeck_core.store.maintenance.damage import unreadable_manifests
from memdeck_core.store.maintenance.layout import CLEANUP_AGE_KEY, CLEANUP_INTERVAL_KEY
from memdeck_core.store.store import Store, user_tables
from memdeck_core.store.table import Table, damage_error
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.spec import VECTOR

_UUID_OR_FINDING_KEY = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{12}\b")
_TYPED_ID_COLUMNS = ("memoryId", "relatedMemoryId")
"""These hold an id as an agent typed it, which may be only its beginning."""


def compact(table: Table) -> None:
    """Join small fragments, and drop deleted rows from them. This is safe beside the agent."""
    table.commit(lambda: table.open().optimize.compact_files(materialize_deletions_threshold=0.0))


def remove_old_versions(table: Table) -> None:
    """Leave only the latest version and tagged ones. This would break a running agent."""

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
            if table.snapshot().damage:
                raise
            # One broken old manifest stops the cleanup of all, and was about to go anyway.
            for name in unreadable_manifests(table.location, table.name):
                table.location.delete(f"{table.name}.lance/_versions/{name}")
            clean_up()

    table.commit(attempt)


def keep_history(table: Table, days: int) -> None:
    """Set how old a version must be for a commit, the agent's included, to remove it."""

    def attempt() -> None:
        dataset = table.open()
        interval = dataset.config().get(CLEANUP_INTERVAL_KEY, "20")
        dataset.update_config({CLEANUP_AGE_KEY: f"{days}days", CLEANUP_INTERVAL_KEY: interval})

    table.commit(attempt)


def change_width(table: Table, width: int, change: Callable[[pa.Table], pa.Table]) -> None:
    """Give the vectors another width, by replacing all rows with `change(rows)` in one commit.

    Lance has no cheaper way to do it. This would break a running agent.
    """

    def attempt() -> None:
        snapshot = table.snapshot()
        rows = snapshot.read_all()
        if snapshot.damage:  # The rows that could not be read would be lost for good.
            raise damage_error(snapshot)
        index = snapshot.schema.get_field_index(VECTOR)
        new_field = snapshot.schema.field(index).with_type(pa.list_(pa.float32(), width))
        rows = conform(change(rows), snapshot.schema.set(index, new_field), {})
        dataset = table.open()
        if dataset.version != snapshot.version:  # Lance lets an overwrite win over any commit.
            raise RefusedError(
                "Something else is writing to the store, so its vectors were left as they are.",
                "Close the agent and run this again; what has been embedded is kept.",
            )
        lance.write_dataset(rows, dataset, mode="overwrite")

    table.commit(attempt)


def purge(store: Store, progress: Progress) -> None:
    """Get deleted rows out of every file, by leaving each of the user's tables with one version.

    Each step closes one way for a text to survive.
    """
    store.purge_external_files()
    tables = [table for table in user_tables(store) if table.snapshot().exists]
    for done, table in enumerate(tables):
        progress("Rewriting the store's files", done, len(tables))
        purge_table(table)


def purge_table(table: Table) -> None:
    """Leave one table with one version. Only one in the common schema is indexed again."""
    was_indexed = table.commit(partial(_drop_tags_and_indexes, table))
    compact(table)
    if was_indexed and table.spec is MEMORIES:
        with suppress(StoreError):  # Too few rows are left to index, and nothing needs one.
            index_memories(table)
    remove_old_versions(table)
    table.commit(partial(_remove_unused_files, table))


def replace_ids(store: Store, new_ids: Mapping[str, str]) -> None:
    """Replace these UUIDs or findings' keys in every column of the user's tables, JSON included."""
    replacements = {}
    for old_id, new_id in new_ids.items():
        replacements.update(dict.fromkeys(typed_forms([old_id]), new_id))
    # The journal goes last, since recovery needs the old ids until the rest is done.
    for table in sorted(user_tables(store), key=lambda table: table.spec is LOG):
        _replace_ids_in_table(table, replacements)


def _drop_tags_and_indexes(table: Table) -> bool:
    """Remove what keeps old rows through a cleanup, and tell whether there were indexes."""
    dataset = table.open()
    for tag in dataset.tags.list():  # A tag keeps its version, and that version's files.
        dataset.tags.delete(tag)
    indexes = dataset.describe_indices()
    for index in indexes:  # A text index keeps its words through compaction.
        dataset.drop_index(index.name)
    # The last commit's filter stays in its manifest, and another tool's could quote anything.
    dataset.update_config({"memdeck.purged": str(dataset.version)})
    return bool(indexes)


def _remove_unused_files(table: Table) -> None:
    """Remove what Lance's cleanup spares: files that are dated after the latest version."""
    dataset = table.open()
    needed = {file.path for each in dataset.get_fragments() for file in each.metadata.files}
    for index in dataset.describe_indices():
        needed.update(segment.uuid for segment in index.segments)
    for folder in ("data", "_indices"):
        for path in table.location.walk(f"{table.name}.lance/{folder}"):
            if path.split("/")[2] not in needed:
                table.location.delete(path)


def _replace_ids_in_table(table: Table, new_ids: Mapping[str, str]) -> None:
    def with_new_ids(rows: pa.Table) -> pa.Table:
        for column in _string_columns(rows):
            cells = [_replace_in_cell(cell, column, new_ids) for cell in rows[column].to_pylist()]
            rows = with_column(rows, column, pa.array(cells, rows[column].type))
        return rows

    key = table.spec.key
    rows = table.snapshot().read()
    changed_keys = set()
    for column in _string_columns(rows):
        filled = rows.select(list({key, column})).filter(pc.is_valid(rows[column]))
        for row in filled.to_pylist():
            if _replace_in_cell(row[column], column, new_ids) != row[column]:
                changed_keys.add(row[key])
    table.rewrite(changed_keys - {None}, with_new_ids)


def _replace_in_cell(cell: Any, column: str, new_ids: Mapping[str, str]) -> Any:
    if cell is None:
        return None
    if isinstance(cell, list):
        return [_replace_in_cell(item, column, new_ids) for item in cell]
    if column in _TYPED_ID_COLUMNS:
        return new_ids.get(cell, cell)
    return _UUID_OR_FINDING_KEY.sub(lambda match: new_ids.get(match[0], match[0]), cell)


def _string_columns(rows: pa.Table) -> list[str]:
    string_types = (pa.string(), pa.list_(pa.string()))
    return [field.name for field in rows.schema if field.type in string_types]

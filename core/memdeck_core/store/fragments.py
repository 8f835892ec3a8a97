"""Keeping down the number of fragments in a table that is appended to all day."""

import lance

from memdeck_core.store.table import Table

_SMALL_ROWS = 1024
_MOST_SMALL_FRAGMENTS = 48


def is_fragmented(table: Table) -> bool:
    """A small fragment between two large ones cannot be joined, so each large one excuses one."""
    sizes = [fragment.metadata.physical_rows for fragment in table.snapshot().fragments]
    small = sum(size < _SMALL_ROWS for size in sizes)
    return small > _MOST_SMALL_FRAGMENTS + (len(sizes) - small)


def join_small_fragments(table: Table) -> None:
    """Safe beside a running plugin. Unlike a full compaction, it does not copy the whole table."""
    table.commit(
        lambda: lance.dataset(table.uri).optimize.compact_files(
            target_rows_per_fragment=_SMALL_ROWS, materialize_deletions=False
        )
    )

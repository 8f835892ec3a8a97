"""Keeping down the number of fragments in a table that is appended to all day."""

import lance

_SMALL_ROWS = 1024
_MOST_SMALL_FRAGMENTS = 48


def is_fragmented(dataset: lance.LanceDataset) -> bool:
    """A small fragment between two large ones cannot be joined, so each large one excuses one."""
    counts = dataset.stats.dataset_stats(max_rows_per_group=_SMALL_ROWS)
    small = counts["num_small_files"]
    return small > _MOST_SMALL_FRAGMENTS + (counts["num_fragments"] - small)


def join_small_fragments(dataset: lance.LanceDataset) -> None:
    """Safe beside a running plugin. Unlike a full compaction, it does not copy the whole table."""
    dataset.optimize.compact_files(
        target_rows_per_fragment=_SMALL_ROWS, materialize_deletions=False
    )

"""Rows that a version lacks only because the plugin is halfway through updating them.

Its update is a delete and then an append. Between the two, nothing tells the delete from one
that is meant to last, so the only way to know is to wait for the append.
"""

import time
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import cast

import lance
import pyarrow as pa
from lance import LanceOperation

from memdeck_core.progress import Progress
from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.scan import ADDRESS, scan

GRACE_SECONDS = 10.0
"""How long after a delete its append is still expected."""
_POLL_SECONDS = 0.05
_OWN_DELETE = "memdeck"


def rows_in_flight(dataset: lance.LanceDataset, key: str, progress: Progress) -> pa.Table:
    """The rows of the updates that this version caught in the middle."""
    awaited = dict(reversed(list(_recent_deletes(dataset, key))))
    if awaited:
        for id_ in dataset.to_table(columns=[key])[key].to_pylist():
            awaited.pop(id_, None)
    found, seen = [dataset.schema.empty_table()], dataset
    while awaited:
        progress("Waiting for the plugin to finish an update", 0, 0)
        is_last_look = time.time() > max(awaited.values()) + GRACE_SECONDS
        latest = dataset.latest_version
        while awaited and seen.version < latest:
            before, seen = seen, dataset.checkout_version(seen.version + 1)
            added = _added(seen, before)
            found.append(conform(added.filter(is_in(added[key], awaited)), dataset.schema, {}))
            for id_ in found[-1][key].to_pylist():
                awaited.pop(id_, None)
        if is_last_look:
            break
        time.sleep(_POLL_SECONDS)
    return pa.concat_tables(found)


def _recent_deletes(dataset: lance.LanceDataset, key: str) -> Iterator[tuple[str, float]]:
    """Each key that another writer deleted shortly before this version was read, newest first."""
    now = time.time()
    for after, before in _walk_back(dataset):
        when = cast(datetime, after.get_version()["timestamp"]).timestamp()
        if abs(now - when) > GRACE_SECONDS:
            return
        transaction = after.read_transaction(after.version)
        operation = transaction.operation if transaction else None
        if isinstance(operation, LanceOperation.Delete) and operation.predicate != _OWN_DELETE:
            thinned = [fragment.id for fragment in operation.updated_fragments]
            touched = [*thinned, *operation.deleted_fragment_ids]
            gone = _keys(before, key, touched) - _keys(after, key, thinned)
            yield from ((id_, when) for id_ in gone)


def _walk_back(
    dataset: lance.LanceDataset,
) -> Iterator[tuple[lance.LanceDataset, lance.LanceDataset]]:
    while dataset.version > 1:
        try:
            before = dataset.checkout_version(dataset.version - 1)
        except (OSError, ValueError):  # History ends here.
            return
        yield dataset, before
        dataset = before


def _keys(dataset: lance.LanceDataset, key: str, fragment_ids: Sequence[int]) -> set[str]:
    fragments = [f for id_ in fragment_ids if (f := dataset.get_fragment(id_)) is not None]
    return set(scan(dataset, [key], fragments)[key].drop_null().to_pylist())


def _added(after: lance.LanceDataset, before: lance.LanceDataset) -> pa.Table:
    known = {fragment.fragment_id for fragment in before.get_fragments()}
    new = [fragment for fragment in after.get_fragments() if fragment.fragment_id not in known]
    return scan(after, after.schema.names, new).drop_columns(ADDRESS)

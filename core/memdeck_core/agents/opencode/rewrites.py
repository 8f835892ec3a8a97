"""The copies of one memory that other writers have appended, in order."""

from collections.abc import Iterator

import lance

from memdeck_core.store.arrow import conform
from memdeck_core.store.location import LANCE_ERRORS
from memdeck_core.store.snapshot import LanceSnapshot, Snapshot
from memdeck_core.store.tables.spec import Row


class HistoryGoneError(Exception):
    """The versions that would tell have been cleaned up."""


def copies_since(snapshot: Snapshot, version: int, key: str) -> Iterator[Row]:
    """Each row with this key that was appended after `version`, up to the snapshot."""
    if not isinstance(snapshot, LanceSnapshot):
        return
    dataset = snapshot.dataset
    if version >= snapshot.version:  # The table was restored, and numbers its versions anew.
        raise HistoryGoneError
    spec = snapshot.spec
    for number in range(version + 1, snapshot.version + 1):
        try:
            then = dataset.checkout_version(number)
            transaction = then.read_transaction(number)
            if transaction and isinstance(transaction.operation, lance.LanceOperation.Append):
                added = len(list(transaction.operation.fragments))
                for fragment in then.get_fragments()[-added:]:
                    if key in fragment.to_table(columns=[spec.key])[spec.key].to_pylist():
                        rows = conform(fragment.to_table(), spec.schema, spec.defaults).to_pylist()
                        yield from (row for row in rows if row[spec.key] == key)
        except LANCE_ERRORS as error:
            raise HistoryGoneError from error

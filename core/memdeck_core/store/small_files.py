"""Reading a table of many small files without opening them all at every start.

An agent that commits row by row leaves a data file for each, and opening a file costs far more
than reading its row. Data files never change, so a summary of them is kept in memdeck's cache.

A summary holds no text. It has each row's key and numbers, and says of every other cell only which
cells are equal to it. One file of each such group is then opened for the value. Most columns have
few distinct values, so most files stay closed.
"""

import hashlib
import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store.arrow import filtered, lengths_of, to_matrix, with_column
from memdeck_core.store.location import file_state
from memdeck_core.store.maintenance.damage import manifest_names
from memdeck_core.store.output import write_cache
from memdeck_core.store.scan import (
    ADDRESS,
    LENGTH,
    Addresses,
    Fragments,
    field_ids,
    fragment_ids,
    holding,
    join_in_order,
    scan,
    scan_columns,
)
from memdeck_core.store.tables.spec import VECTOR

_FORMAT = 1
_MANY_FILES = 100
_FEW_ROWS = 16
_FEW_VALUES = 100
_ORIGIN = "_origin"
"""This column has a number for each row, which changes if the row's files or the schema do."""


class SummaryPlace(NamedTuple):
    """This says where the summary of a table on the local disk is kept."""

    path: Path
    table_folder: Path
    key: str
    """This is the one column of strings that the summary holds as it is."""


class SmallFiles:
    """This reads the small fragments of one table, all columns at once, and keeps their rows."""

    def __init__(self, summary: SummaryPlace | None = None) -> None:
        self._summary = summary
        self._rows: pa.Table | None = None
        self._rows_are_of: Fragments = ()

    def scan(
        self, dataset: lance.LanceDataset, readable: Fragments, names: list[str], wanted: Fragments
    ) -> pa.Table:
        """Return what `scan_columns` would, for some of a version's readable fragments."""
        small_ids = {fragment.fragment_id for fragment in wanted if _is_small(fragment)}
        if len(small_ids) < _MANY_FILES or not set(names) <= set(_plain_columns(dataset.schema)):
            return scan_columns(dataset, names, wanted)
        if self._rows is None or readable is not self._rows_are_of:
            self._rows = self._current_rows(dataset, [each for each in readable if _is_small(each)])
            self._rows_are_of = readable
        rows = self._rows
        is_wanted = np.isin(fragment_ids(rows[ADDRESS].to_numpy()), list(small_ids))
        rows = filtered(rows.select([*names, ADDRESS]), pa.array(is_wanted))
        large = [fragment for fragment in wanted if fragment.fragment_id not in small_ids]
        return join_in_order(rows, scan_columns(dataset, names, large))

    def _current_rows(self, dataset: lance.LanceDataset, fragments: Fragments) -> pa.Table:
        """Return the rows of these fragments, reading only those that are new."""
        origins = self._origins(dataset, fragments)
        if self._rows is None:
            known = self._restore(dataset, fragments, origins)
        else:
            known = _still_valid(self._rows, origins)
        known_ids = set(fragment_ids(known[ADDRESS].to_numpy()).tolist()) if known else set()
        new = [fragment for fragment in fragments if fragment.fragment_id not in known_ids]
        rows = _read_whole(dataset, new, origins)
        if known:
            rows = join_in_order(known, rows)
        rows = rows.combine_chunks()
        if new:
            self._save(dataset, rows)
        return rows

    def _origins(self, dataset: lance.LanceDataset, fragments: Fragments) -> dict[int, int]:
        """Return the `_ORIGIN` of each fragment. A file's size and time show any damage to it."""
        layout = (_FORMAT, dataset.schema.names, dataset.schema.types, field_ids(dataset))
        table_digest = hashlib.blake2b(repr(layout).encode(), digest_size=8)
        origins = {}
        for fragment in fragments:
            facts: list[object] = [fragment.fragment_id]
            for file in fragment.metadata.files:
                name = file.path
                facts += [name, file.fields]
                if self._summary:
                    facts.append(_size_and_time(f"{self._summary.table_folder}/data/{name}"))
            digest = table_digest.copy()
            digest.update(repr(facts).encode())
            origins[fragment.fragment_id] = int.from_bytes(digest.digest())
        return origins

    def _grouped_columns(self, schema: pa.Schema) -> list[str]:
        """Return the columns of which a summary has only the groups of equal cells."""
        key = self._summary.key if self._summary else None
        return [field.name for field in schema if _is_text(field.type) and field.name != key]

    def _save(self, dataset: lance.LanceDataset, rows: pa.Table) -> None:
        if self._summary is None:
            return
        path = self._summary.path
        for name in self._grouped_columns(dataset.schema):
            groups = rows[name].combine_chunks().dictionary_encode(null_encoding="encode")
            rows = with_column(rows, name, groups.indices)
        content = pa.BufferOutputStream()
        with pa.ipc.new_stream(content, rows.schema) as writer:
            writer.write_table(rows)
        write_cache(path, zlib.compress(content.getvalue(), level=1))
        # An erasure removes this version and then the summary. It may just have done both.
        versions = self._summary.table_folder / "_versions"
        with suppress(OSError):
            if not any((versions / name).exists() for name in manifest_names(dataset.version)):
                path.unlink()

    def _restore(
        self, dataset: lance.LanceDataset, fragments: Fragments, origins: dict[int, int]
    ) -> pa.Table | None:
        """Return the rows that the summary still stands for, with their values put back."""
        summary = _load(self._summary.path) if self._summary else None
        rows = _still_valid(summary, origins) if summary else None
        if not rows:
            return None
        addresses = rows[ADDRESS].to_numpy()
        grouped = self._grouped_columns(dataset.schema)
        sources = {name: addresses[_last_of_group(rows[name])] for name in grouped}
        # Each column adds to the cost of a file, so the varied ones are read by themselves.
        varied = [name for name in grouped if len(np.unique(sources[name])) > _FEW_VALUES]
        for names in (varied, [name for name in grouped if name not in varied]):
            if not names:
                continue
            wanted: Addresses = np.concatenate([sources[name] for name in names])
            values = scan(dataset, names, holding(fragments, wanted))
            for name in names:
                positions = values[ADDRESS].to_numpy().searchsorted(sources[name])
                rows = with_column(rows, name, values[name].take(positions))
        return rows


def _is_small(fragment: lance.LanceFragment) -> bool:
    return fragment.physical_rows <= _FEW_ROWS and not fragment.num_deletions


def _size_and_time(path: str) -> tuple[int, int] | None:
    """Leave out the inode, so that a summary still serves a store that was copied back."""
    state = file_state(path)
    return state[1:] if state else None  # Lance reports a missing file once it has to read it.


def _is_text(column_type: pa.DataType) -> bool:
    return bool(pa.types.is_string(column_type) or pa.types.is_large_string(column_type))


def _is_number_or_null(column_type: pa.DataType) -> bool:
    return bool(pa.types.is_primitive(column_type) or pa.types.is_null(column_type))


def _plain_columns(schema: pa.Schema) -> list[str]:
    """Return the columns that hold texts, numbers or nothing, and `LENGTH` if there is one."""
    names = []
    for field in schema:
        if field.name == VECTOR and pa.types.is_fixed_size_list(field.type):
            names.append(LENGTH)
        elif _is_text(field.type) or _is_number_or_null(field.type):
            names.append(field.name)
    return names


def _read_whole(
    dataset: lance.LanceDataset, fragments: Fragments, origins: dict[int, int]
) -> pa.Table:
    """Read every plain column in one scan, so that each file is opened once."""
    names = _plain_columns(dataset.schema)
    rows = scan(dataset, [VECTOR if name == LENGTH else name for name in names], fragments)
    rows = rows.combine_chunks()
    if LENGTH in names:
        lengths = lengths_of(to_matrix(rows[VECTOR]))
        rows = rows.drop_columns(VECTOR).append_column(LENGTH, pa.array(lengths))
    ids = fragment_ids(rows[ADDRESS].to_numpy()).tolist()
    return rows.append_column(_ORIGIN, pa.array([origins[id_] for id_ in ids], pa.uint64()))


def _still_valid(rows: pa.Table, origins: dict[int, int]) -> pa.Table:
    return rows.filter(pc.is_in(rows[_ORIGIN], pa.array(origins.values(), pa.uint64())))


def _load(path: Path) -> pa.Table | None:
    """Return a summary, or None if it is missing or its checksum shows damage."""
    try:
        return pa.ipc.open_stream(zlib.decompress(path.read_bytes())).read_all()
    except (OSError, zlib.error, pa.ArrowException):
        return None


def _last_of_group(groups: pa.ChunkedArray) -> np.ndarray:
    """Return for each row the position of the last row in its group.

    The last is best: the event that ends a turn repeats its text, and alone has a memory's id.
    """
    numbers = groups.to_numpy()
    last = np.zeros(numbers.max() + 1, np.intp)
    np.maximum.at(last, numbers, np.arange(len(numbers)))
    return np.asarray(last[numbers])

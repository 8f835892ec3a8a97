"""Looking at a store, and writing to it, with Lance alone: as another program would."""

from pathlib import Path

import lance
import pyarrow as pa
from lance.file import LanceFileReader

from memdeck_core.store.tables.common import MEMORIES


def dataset(deck, spec=MEMORIES):
    return lance.dataset(deck.store.table(spec).uri)


def contents(deck, spec=MEMORIES):
    """Every column of every row, in an order that does not depend on the files."""
    return sorted(dataset(deck, spec).to_table().to_pylist(), key=repr)


def row_of(deck, memory_id):
    return dataset(deck).to_table(filter=f"id = '{memory_id}'").to_pylist()[0]


def write_back(deck, row, **changes):
    """The plugin's update: a delete, then an append of the copy that it holds."""
    table = dataset(deck)
    table.delete(f"id = '{row['id']}'")
    table.insert(pa.Table.from_pylist([{**row, **changes}], table.schema))


def recall(deck, row):
    write_back(deck, row, lastRecalled=row["lastRecalled"] + 1, recallCount=row["recallCount"] + 1)


def files_holding(folder, text):
    """By their bytes, and by decoding those that are Lance files: indexes encode their words."""
    found = []
    for path in (path for path in Path(folder).rglob("*") if path.is_file()):
        holds = text.encode() in path.read_bytes()
        if not holds and path.suffix == ".lance":
            try:
                rows = LanceFileReader(str(path)).read_all().to_table()
            except (OSError, ValueError):
                continue
            cells = (cell for column in rows.columns for cell in column.to_pylist())
            holds = any(isinstance(cell, str) and text in cell for cell in cells)
        if holds:
            found.append(path)
    return found

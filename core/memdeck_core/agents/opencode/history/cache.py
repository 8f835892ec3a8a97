"""Evidence that looking keeps outside the store. It is ids and times, never text."""

import os
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import MEMORIES


class CacheFile:
    """One Arrow table. Losing it loses only what the store can no longer show."""

    def __init__(self, deck: Deck, name: str, schema: pa.Schema) -> None:
        owner = deck.store.table(MEMORIES).name
        self._path = deck.settings.cache_dir / f"{owner}-{name}.arrow"
        self._schema = schema

    def read(self) -> pa.Table:
        """Empty if the file is missing, damaged or of another shape."""
        with suppress(OSError, pa.ArrowException):
            rows = pa.ipc.open_file(self._path.read_bytes()).read_all()
            rows.validate(full=True)
            if rows.schema.equals(self._schema):
                return rows.drop_null()
        return self._schema.empty_table()

    def drop(self, column: str, values: Collection[str]) -> None:
        """Remove the rows that have one of these values in that column."""
        rows = self.read()
        kept = rows.filter(pc.invert(is_in(rows[column], values)))
        if kept.num_rows < rows.num_rows:
            self.write(kept)

    def write(self, rows: pa.Table) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            descriptor, name = tempfile.mkstemp(dir=self._path.parent, suffix=".tmp")
            try:
                with os.fdopen(descriptor, "wb") as file, pa.ipc.new_file(file, rows.schema) as out:
                    out.write_table(rows.combine_chunks())
                Path(name).replace(self._path)
            finally:
                Path(name).unlink(missing_ok=True)

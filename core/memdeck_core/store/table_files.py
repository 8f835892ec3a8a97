"""Reading a table's data files one by one, whichever versions they belong to."""

import pyarrow as pa
from lance.file import LanceFileReader

from memdeck_core.store.failures import LANCE_ERRORS
from memdeck_core.store.location import Location


def decode_data_file(location: Location, path: str) -> pa.Table | None:
    """Return every row of a Lance data file, deleted ones included, or None if it is unreadable."""
    options = location.access.get("storage_options")
    try:
        reader = LanceFileReader(f"{location.uri}/{path}", storage_options=options)
        return reader.read_all().to_table()
    except LANCE_ERRORS:
        return None

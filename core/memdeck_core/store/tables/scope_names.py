"""The names that an operator has given to scopes."""

import pyarrow as pa

from memdeck_core.store.spec import TableSpec

SCOPE_NAMES = TableSpec(
    name="memdeck_scope_names",
    about="Names that an operator gave to scopes.",
    schema=pa.schema({"scope": pa.string(), "name": pa.string()}),
    key="scope",
    scope="scope",
    text=("name",),
)

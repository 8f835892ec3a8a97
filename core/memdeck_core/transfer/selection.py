"""The memories that an export holds, in the two shapes that writers need."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store.arrow import conform
from memdeck_core.store.memories import ACTIVE, Memories, status_of
from memdeck_core.store.tables.common import MEMORIES


@dataclass(frozen=True)
class Selection:
    view: Memories
    scope: str | None
    hidden: bool
    scope_names: dict[str, str]

    @cached_property
    def memories(self) -> pa.Table:
        """For people: one row an id, oldest first, with no vectors."""
        scopes = None if self.scope is None else [self.scope]
        return self.view.within(scopes, hidden=self.hidden).sort_by("timestamp")

    @cached_property
    def stored(self) -> pa.Table:
        """For a round trip: every row and column as stored, in today's schema."""
        snapshot = self.view.snapshot
        rows = snapshot.read_all() if self.scope is None else snapshot.select("scope", [self.scope])
        extra = [field for field in rows.schema if field.name not in MEMORIES.schema.names]
        rows = conform(rows, pa.schema([*MEMORIES.schema, *extra]), MEMORIES.defaults)
        if self.hidden:
            return rows
        return rows.filter(pc.equal(status_of(rows), ACTIVE))

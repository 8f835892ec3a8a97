"""The table of memory-lancedb. It has no metadata and no states, so a memory cannot be hidden."""

import re

import pyarrow as pa

from memdeck_core.agents.openclaw.table import PluginTable
from memdeck_core.config.agent import GLOBAL
from memdeck_core.errors import RefusedError
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec
from memdeck_core.text.display import one_line

_AGENT_ID = re.compile(r"[a-z0-9][a-z0-9_-]*")


class PlainTable(PluginTable):
    """`PluginTable` describes each member."""

    spec = TableSpec(
        name="memories",
        about="What OpenClaw's agents remember.",
        schema=pa.schema(
            {
                "id": pa.string(),
                "text": pa.string(),
                VECTOR: VECTOR_TYPE,
                "importance": pa.float64(),
                "category": pa.string(),
                "createdAt": pa.float64(),
                "agentId": pa.string(),
            }
        ),
    )
    ranks_by_distance = True

    @property
    def has_agents(self) -> bool:
        """Whether the table says whose each memory is. In an old one, all agents share them all."""
        return "agentId" in self.table.snapshot().schema.names

    def to_common(self, snapshot: Snapshot) -> pa.Table:
        rows = snapshot.read(["id", "text", "category", "importance", "createdAt", "agentId"])
        return pa.table(
            {
                "id": rows["id"],
                "text": rows["text"],
                "category": rows["category"],
                "scope": rows["agentId"].fill_null(GLOBAL),
                "importance": rows["importance"],
                "timestamp": rows["createdAt"],
                "metadataJson": pa.repeat("{}", rows.num_rows),
            }
        )

    def to_stored(self, row: Row, stored: Row | None) -> Row:
        has_no_agent = row["scope"] == GLOBAL and not (stored and stored.get("agentId"))
        return {
            "id": row["id"],
            "text": row["text"],
            "importance": row["importance"],
            "category": row["category"],
            "createdAt": row["timestamp"],
            "agentId": None if has_no_agent else row["scope"],
        }

    def require_scopes(self, scopes: set[str]) -> None:
        """Refuse scopes in which no agent would ever see a memory."""
        if not self.has_agents:
            unusable = scopes - {GLOBAL}
            remedy = f"This table has no agents yet, so its one scope is {GLOBAL}."
        else:
            in_use = self.table.snapshot().read(["agentId"])["agentId"].unique().to_pylist()
            new_scopes = scopes.difference(in_use)
            unusable = {
                each for each in new_scopes if each == GLOBAL or not _AGENT_ID.fullmatch(each)
            }
            remedy = "Its agents share nothing, and a scope is an agent's id, such as main."
        if unusable:
            scope = one_line(min(unusable), 60)
            raise RefusedError(f"The scope {scope} is not available in {self.plugin.name}.", remedy)

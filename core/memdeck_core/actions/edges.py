"""Recording, and reading back, how two memories stand to each other."""

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.store.memories import MERGED, Memories
from memdeck_core.store.tables.memory_details import DISTINCT, EDGES
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import parse_object


def edge_row(deck: Deck, kind: str, source: str, target: str, scope: str) -> Row:
    """Its id follows from what it says, so inserting it twice stores it once."""
    ends = {"kind": kind, "source": source, "target": target}
    return {"id": f"{source} {kind} {target}", **ends, "scope": scope, "timestamp": deck.now()}


def edges(deck: Deck, kind: str) -> list[tuple[str, str]]:
    """The source and target of each edge of that kind."""
    rows = deck.store.snapshot(EDGES).read()
    rows = rows.filter(pc.equal(rows["kind"], kind))
    return list(zip(rows["source"].to_pylist(), rows["target"].to_pylist(), strict=True))


def kept_apart(deck: Deck, memories: Memories) -> set[frozenset[str]]:
    """The pairs that nobody is to be asked about. A survivor inherits them from its copies."""
    pairs = edges(deck, DISTINCT)
    if not pairs:
        return set()
    merged = memories.table.filter(pc.equal(memories.table["status"], MERGED))
    into = {
        row["id"]: str((parse_object(row["metadataJson"]) or {}).get("mergedInto"))
        for row in merged.select(["id", "metadataJson"]).to_pylist()
    }

    def survivor(memory_id: str) -> str:
        seen = set()
        while memory_id in into and memory_id not in seen:
            seen.add(memory_id)
            memory_id = into[memory_id]
        return memory_id

    return {frozenset(map(survivor, pair)) for pair in pairs}

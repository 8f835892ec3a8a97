"""Keeping a scope within `maxEntriesPerScope`, if the operator has set it."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.actions.selection import changes_for
from memdeck_core.capture.value import values
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Remove
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object


def active_in(memories: Memories, scope: str) -> int:
    table = memories.table
    wanted = pc.and_(pc.equal(table["scope"], scope), pc.equal(table["status"], ACTIVE))
    return int(pc.sum(wanted).as_py() or 0)


def plan_prune(deck: Deck, scope: str, spare: Collection[str] = ()) -> Plan:
    """Delete the least valuable of the excess, and of equals the oldest, but none of `spare`.

    The plan is empty unless the operator has set a cap.
    """
    if not deck.settings.agent.cap_is_set:
        return Plan("prune", "Prune")
    memories, cap = deck.memories(), deck.settings.agent.max_entries_per_scope
    if (excess := active_in(memories, scope) - cap) <= 0:
        return Plan("prune", "Prune")
    rows = memories.within([scope])
    worth = values(deck, rows, _repeats(memories, rows, deck.settings.agent.dedup.write_threshold))
    order = np.lexsort((rows["timestamp"].to_numpy(), worth))
    going = rows.take(order[~np.asarray(is_in(rows["id"], spare))[order]][:excess])
    return Plan(
        kind="prune",
        title=f"Prune {counted(going.num_rows, 'memory')} over the cap of {cap:,}",
        changes=changes_for(going, "delete"),
        operation=RowChanges(
            [Remove(MEMORIES, going["id"].to_pylist())] if going.num_rows else (), basis=memories
        ),
    )


def _repeats(memories: Memories, rows: pa.Table, threshold: float) -> list[str]:
    """Flagged memories that really are that close to an older one that is still there.

    The flag alone means nothing, since the plugin sets it on nearly every capture.
    """
    flagged = rows.filter(pc.match_substring(rows["metadataJson"], '"duplicateOf":"'))
    if not flagged.num_rows:
        return []
    marks = (parse_object(text) or {} for text in flagged["metadataJson"].to_pylist())
    named = pa.array([str(mark.get("duplicateOf")) for mark in marks])
    places = pc.index_in(named, rows["id"].combine_chunks())
    flagged, originals = flagged.filter(places.is_valid()), rows.take(places.drop_null())
    one, other = memories.vectors_of(flagged), memories.vectors_of(originals)
    lengths = np.linalg.norm(one, axis=1) * np.linalg.norm(other, axis=1)
    close = (np.einsum("ij,ij->i", one, other) >= threshold * lengths) & (lengths > 0)
    return list(flagged["id"].filter(close).to_pylist())

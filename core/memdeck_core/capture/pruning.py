"""How much each memory is worth, and which to delete when a scope is over its cap."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.actions.selection import changes_for
from memdeck_core.capture.candidate import Permanence
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Plan
from memdeck_core.journal.steps import Remove
from memdeck_core.search.scoring import count_votes, feedback_events
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import PROVENANCE
from memdeck_core.text.display import counted
from memdeck_core.text.jsontext import parse_object

VALUE_COLUMNS = ["id", "importance", "timestamp", "lastRecalled", "recallCount"]
"""These are the columns that `memory_values` reads."""

_TRANSIENT_HALF_LIFE = 7 * DAY
_USUAL_HALF_LIFE = 90 * DAY
_PERMANENT_FACTOR = 100.0
_DUPLICATE_FACTOR = 0.25


def plan_prune(deck: Deck, scope: str, spare: Collection[str] = ()) -> Plan:
    """Plan to delete the least valuable memories over `maxEntriesPerScope`, but none of `spare`.

    Among equals the oldest go first. The plan is empty unless the operator has set the cap.
    """
    settings = deck.settings.agent
    if not settings.cap_is_set:
        return Plan("prune", "Prune")
    memories = deck.memories()
    cap = settings.max_entries_per_scope
    excess = count_active(memories, scope) - cap
    if excess <= 0:
        return Plan("prune", "Prune")
    rows = memories.within([scope])
    duplicates = _confirmed_duplicates(memories, rows, settings.dedup.write_threshold)
    values = memory_values(deck, rows, duplicates)
    order = np.lexsort((rows["timestamp"].to_numpy(), values))
    is_spared = np.asarray(is_in(rows["id"], spare))
    pruned = rows.take(order[~is_spared[order]][:excess])
    steps = [Remove(MEMORIES, pruned["id"].to_pylist())] if pruned.num_rows else []
    return Plan(
        kind="prune",
        title=f"Prune {counted(pruned.num_rows, 'memory')} over the cap of {cap:,}",
        changes=changes_for(pruned, "delete"),
        operation=RowChanges(steps, basis=memories),
    )


def count_active(memories: Memories, scope: str) -> int:
    """Return the number of active memories in a scope, without copying their rows."""
    table = memories.table
    wanted = pc.and_(pc.equal(table["scope"], scope), pc.equal(table["status"], ACTIVE))
    return int(pc.sum(wanted).as_py() or 0)


def memory_values(
    deck: Deck, rows: pa.Table, duplicates: Collection[str] = ()
) -> NDArray[np.float64]:
    """Return how much each memory is worth keeping, which is about 1 for a new one.

    Use and good votes raise the value. Disuse, bad votes and being a duplicate lower it.
    """
    importance = 0.3 + _numbers(rows, "importance").clip(0, 1)
    use = 1 + np.log1p(np.maximum(_numbers(rows, "recallCount"), 0)) / 2
    uniqueness = np.where(is_in(rows["id"], duplicates).to_numpy(), _DUPLICATE_FACTOR, 1.0)
    values: NDArray[np.float64] = (
        importance * _age_factors(deck, rows) * use * _vote_factors(deck, rows) * uniqueness
    )
    return values


def ids_with_permanence(deck: Deck, permanence: Permanence) -> list[str]:
    """Return the ids of the memories that were stored with it. Some may be gone by now."""
    rows = deck.store.snapshot(PROVENANCE).read(["id", "permanence"])
    return list(rows["id"].filter(pc.equal(rows["permanence"], permanence.value)).to_pylist())


def _age_factors(deck: Deck, rows: pa.Table) -> NDArray[np.float64]:
    """Return a factor that falls while a memory goes unused, as fast as its permanence says."""
    last_used = np.maximum(_numbers(rows, "timestamp"), _numbers(rows, "lastRecalled"))
    idle = np.maximum(0, deck.now() - last_used)
    is_permanent = is_in(rows["id"], ids_with_permanence(deck, Permanence.PERMANENT))
    is_transient = is_in(rows["id"], ids_with_permanence(deck, Permanence.TRANSIENT))
    return np.select(
        [np.asarray(is_permanent), np.asarray(is_transient)],
        [_PERMANENT_FACTOR, 0.8 * 0.5 ** (idle / _TRANSIENT_HALF_LIFE)],
        default=0.5 + 0.5 * 0.5 ** (idle / _USUAL_HALF_LIFE),
    )


def _vote_factors(deck: Deck, rows: pa.Table) -> NDArray[np.float64]:
    votes = count_votes(deck.store.snapshot(EVENTS).derive(feedback_events), None, 0, np.inf)
    factors = {
        memory_id: (1 + count.helpful) / (1 + count.unhelpful + 2 * count.wrong)
        for memory_id, count in votes.items()
    }
    return np.array([factors.get(memory_id, 1.0) for memory_id in rows["id"].to_numpy()])


def _numbers(rows: pa.Table, column: str) -> NDArray[np.float64]:
    """Return a column as floats, with 0 for a missing value."""
    numbers: NDArray[np.float64] = np.nan_to_num(rows[column].cast(pa.float64()).to_numpy())
    return numbers


def _confirmed_duplicates(memories: Memories, rows: pa.Table, threshold: float) -> list[str]:
    """Return the ids of the flagged memories that really are that close to one that still exists.

    The flag alone means nothing, since an agent may set it on nearly every capture.
    """
    flagged = rows.filter(pc.match_substring(rows["metadataJson"], '"duplicateOf":"'))
    if not flagged.num_rows:
        return []
    metadata = [parse_object(text) or {} for text in flagged["metadataJson"].to_pylist()]
    original_ids = pa.array([str(each.get("duplicateOf")) for each in metadata])
    original_indices = pc.index_in(original_ids, rows["id"].combine_chunks())
    flagged = flagged.filter(original_indices.is_valid())
    vectors = memories.vectors_of(flagged)
    originals = memories.vectors_of(rows.take(original_indices.drop_null()))
    lengths = np.linalg.norm(vectors, axis=1) * np.linalg.norm(originals, axis=1)
    is_close = np.einsum("ij,ij->i", vectors, originals) >= threshold * lengths
    return list(flagged["id"].filter(is_close & (lengths > 0)).to_pylist())

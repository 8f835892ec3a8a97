"""Saving usage stamps in the store, before a commit can remove the files that hold them."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.agents.opencode.history.stamps import known_stamps
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.timeline import LONGEST_DELAY, timeline
from memdeck_core.store.tables.audits import STAMPS


def write_stamps(deck: Deck) -> None:
    """For before any commit to the memories, which may set off a cleanup. It needs no embedder."""
    with deck.store.writing():
        deck.store.table(STAMPS).append(unsaved_stamps(deck, no_progress))


def unsaved_stamps(deck: Deck, progress: Progress) -> pa.Table:
    """Return the stamps that follow a recall and that the store does not hold yet."""
    stamps = known_stamps(deck, progress)
    if not stamps.times.size:
        return STAMPS.schema.empty_table()
    recalls, rows = timeline(deck), stamps.rows
    began = np.append(-np.inf, recalls.times)[recalls.times.searchsorted(stamps.times, "right")]
    in_use = pc.or_(
        pc.is_in(rows["scope"], pc.unique(recalls.recalls["scope"])),
        pc.equal(rows["scope"], "global"),
    )
    rows = rows.filter((stamps.times - began <= LONGEST_DELAY) & in_use.to_numpy())
    keys = pc.binary_join_element_wise(rows["id"], rows["at"].cast(pa.string()), rows["scope"], " ")
    rows = rows.append_column("stamp", keys).select(STAMPS.schema.names)
    saved = deck.store.snapshot(STAMPS).read(["stamp"])["stamp"].combine_chunks()
    return rows.filter(pc.invert(pc.is_in(keys, saved)))

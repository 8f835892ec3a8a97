"""How much a memory is worth keeping."""

from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.capture.candidate import Permanence
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.search.scoring import Votes, count_votes, feedback_events
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.store.tables.memory_details import PROVENANCE

COLUMNS = ["id", "importance", "timestamp", "lastRecalled", "recallCount"]

_TRANSIENT_HALF_LIFE = 7 * DAY
_USUAL_HALF_LIFE = 90 * DAY
_PERMANENT = 100.0


def values(deck: Deck, rows: pa.Table, repeats: Collection[str] = ()) -> NDArray[np.float64]:
    """About 1 for a new memory. Use and votes raise it; disuse and being a repeat lower it."""
    importance, made, recalled, count = (
        np.nan_to_num(rows[name].cast(pa.float64()).to_numpy()) for name in COLUMNS[1:]
    )
    idle = np.maximum(0, deck.now() - np.maximum(made, recalled))
    lasting = np.select(
        [_marked(deck, rows, Permanence.PERMANENT), _marked(deck, rows, Permanence.TRANSIENT)],
        [_PERMANENT, 0.8 * 0.5 ** (idle / _TRANSIENT_HALF_LIFE)],
        0.5 + 0.5 * 0.5 ** (idle / _USUAL_HALF_LIFE),
    )
    votes = count_votes(deck.store.snapshot(EVENTS).derive(feedback_events), None, 0, np.inf)
    voted = np.array(
        [_by_votes(votes[id_]) if id_ in votes else 1 for id_ in rows["id"].to_numpy()]
    )
    use = 1 + np.log1p(np.maximum(count, 0)) / 2
    unique = np.where(is_in(rows["id"], repeats).to_numpy(), 0.25, 1.0)
    worth: NDArray[np.float64] = (0.3 + importance.clip(0, 1)) * lasting * use * voted * unique
    return worth


def with_permanence(deck: Deck, permanence: Permanence) -> list[str]:
    """The ids of the memories, some perhaps gone, that were stored with it."""
    rows = deck.store.snapshot(PROVENANCE).read(["id", "permanence"])
    return list(rows["id"].filter(pc.equal(rows["permanence"], permanence.value)).to_pylist())


def _marked(deck: Deck, rows: pa.Table, permanence: Permanence) -> NDArray[np.bool_]:
    return np.asarray(is_in(rows["id"], with_permanence(deck, permanence)))


def _by_votes(votes: Votes) -> float:
    return (1 + votes.helpful) / (1 + votes.unhelpful + 2 * votes.wrong)

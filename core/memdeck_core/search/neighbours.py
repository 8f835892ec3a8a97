"""Memories written one after another, where an answer often lacks the words of its question."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import MINUTE
from memdeck_core.search.postings import Places, Scores
from memdeck_core.search.space import Space
from memdeck_core.search.weights import Weights

_SESSION_IN_METADATA = r'"sessionID":\s*"(?P<id>[^"]+)"'
_PAUSE_THAT_ENDS_A_SITTING = 30 * MINUTE
_UNRELATED, _ONE_THREAD = 0.1, 0.15


class Neighbours:
    """Rows lend each other score only as far as neighbours, here, tend to share a subject."""

    def __init__(self, rows: pa.Table, space: Space) -> None:
        self._next, self._but_one = pairs_in_sessions(rows)
        coherence = space.coherence(*self._next)
        self._trust = float(np.interp(coherence, (_UNRELATED, _ONE_THREAD), (0, 1)))

    def lent(self, match: Scores, weights: Weights) -> Scores:
        """A part of the gap to the best neighbour, so that no row overtakes its lender."""
        lent = np.zeros(len(match))
        if self._trust:
            for (lenders, borrowers), share in (
                (self._next, weights.from_previous),
                (self._next[::-1], weights.from_nearby),
                (self._but_one, weights.from_nearby),
            ):
                offered = share * (match[lenders] - match[borrowers])
                lent[borrowers] = np.maximum(lent[borrowers], offered)
        return lent * self._trust


def pairs_in_sessions(rows: pa.Table) -> list[tuple[Places, Places]]:
    """(earlier, later) rows of one session: those one apart, then those two apart."""
    noted = pc.struct_field(pc.extract_regex(rows["metadataJson"], _SESSION_IN_METADATA), "id")
    named = pc.fill_null(rows["sourceSessionId"], "")
    sessions = pc.if_else(pc.equal(named, ""), pc.fill_null(noted, ""), named)
    threads = _codes(sessions) * rows.num_rows + _codes(rows["scope"])
    times = rows["timestamp"].to_numpy()
    order = np.lexsort((times, threads))
    unnamed = np.asarray(pc.equal(sessions, ""), np.bool_)[order[1:]]
    paused = unnamed & (np.diff(times[order]) > _PAUSE_THAT_ENDS_A_SITTING)
    joined = (np.diff(threads[order]) == 0) & ~paused
    twice = joined[1:] & joined[:-1]
    return [(order[:-1][joined], order[1:][joined]), (order[:-2][twice], order[2:][twice])]


def _codes(column: pa.ChunkedArray) -> Places:
    return np.asarray(column.combine_chunks().dictionary_encode().indices, np.intp)

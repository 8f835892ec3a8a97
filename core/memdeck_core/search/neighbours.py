"""Memories written one after another, where an answer often lacks the words of its question."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import MINUTE
from memdeck_core.search.geometry import Geometry
from memdeck_core.search.postings import Places, Scores
from memdeck_core.search.weights import Weights

_SESSION_IN_METADATA = r'"sessionID":\s*"(?P<id>[^"]+)"'
_PAUSE_THAT_ENDS_A_SITTING = 30 * MINUTE
_UNRELATED, _ONE_THREAD = 0.1, 0.15


class Sessions(NamedTuple):
    """The places of (earlier, later) rows of one session."""

    adjacent: tuple[Places, Places]
    one_between: tuple[Places, Places]

    def around(self, places: Places) -> Places:
        """The rows that are paired with any of these."""
        sides = [side for pair in self for side in (pair, pair[::-1])]
        return np.concatenate([other[np.isin(one, places, kind="table")] for one, other in sides])

    def among(self, places: Places) -> "Sessions":
        """The pairs that lie within `places`, which are in order, as places in those."""

        def kept(earlier: Places, later: Places) -> tuple[Places, Places]:
            both = np.flatnonzero(np.isin(earlier, places, kind="table"))
            both = both[np.isin(later[both], places)]
            return np.searchsorted(places, earlier[both]), np.searchsorted(places, later[both])

        return Sessions(kept(*self.adjacent), kept(*self.one_between))


@dataclass(frozen=True)
class Neighbours:
    sessions: Sessions
    trust: float

    @classmethod
    def judged(cls, sessions: Sessions, geometry: Geometry) -> "Neighbours":
        """Rows lend each other score only as far as neighbours, here, tend to share a subject."""
        coherence = geometry.coherence(*sessions.adjacent)
        return cls(sessions, float(np.interp(coherence, (_UNRELATED, _ONE_THREAD), (0, 1))))

    def lent(self, match: Scores, weights: Weights) -> Scores:
        """A part of the gap to the best neighbour, so that no row overtakes its lender."""
        lent = np.zeros(len(match))
        if self.trust:
            for (lenders, borrowers), share in (
                (self.sessions.adjacent, weights.from_previous),
                (self.sessions.adjacent[::-1], weights.from_nearby),
                (self.sessions.one_between, weights.from_nearby),
            ):
                offered = share * (match[lenders] - match[borrowers])
                lent[borrowers] = np.maximum(lent[borrowers], offered)
        return lent * self.trust


def pairs_in_sessions(rows: pa.Table) -> Sessions:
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
    return Sessions((order[:-1][joined], order[1:][joined]), (order[:-2][twice], order[2:][twice]))


def _codes(column: pa.ChunkedArray) -> Places:
    return np.asarray(column.combine_chunks().dictionary_encode().indices, np.intp)

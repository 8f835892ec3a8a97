"""Memories written one after another, where an answer often lacks the words of its question."""

from dataclasses import dataclass
from functools import cached_property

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


@dataclass(frozen=True)
class Sessions:
    """Of so many rows, the places of (earlier, later) ones of one session."""

    rows: int
    adjacent: tuple[Places, Places]
    one_between: tuple[Places, Places]

    @cached_property
    def next(self) -> Places:
        """For each row, the place of the one after it, or -1."""
        return self._links(*self.adjacent)

    @cached_property
    def previous(self) -> Places:
        return self._links(*self.adjacent[::-1])

    def around(self, places: Places) -> Places:
        """The rows up to two steps from any of these."""
        found = [*_two_steps(self.next, places), *_two_steps(self.previous, places)]
        return np.setdiff1d(found, [-1])

    def among(self, places: Places) -> "Sessions":
        """The pairs that lie within `places`, which are in order, as places in those."""

        def kept(later: Places) -> tuple[Places, Places]:
            both = np.flatnonzero(np.isin(later, places, kind="sort"))
            return both, np.searchsorted(places, later[both])

        return Sessions(len(places), *map(kept, _two_steps(self.next, places)))

    def _links(self, sources: Places, targets: Places) -> Places:
        links = np.full(self.rows, -1)
        links[sources] = targets
        return links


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
    adjacent = order[:-1][joined], order[1:][joined]
    return Sessions(rows.num_rows, adjacent, (order[:-2][twice], order[2:][twice]))


def _two_steps(links: Places, places: Places) -> tuple[Places, Places]:
    first = links[places]
    return first, np.where(first < 0, -1, links[first])


def _codes(column: pa.ChunkedArray) -> Places:
    return np.asarray(column.combine_chunks().dictionary_encode().indices, np.intp)

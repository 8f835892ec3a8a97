"""What feedback says of each memory."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK
from memdeck_core.store.snapshot import Snapshot

_COLUMNS = ["type", "scope", "timestamp", "memoryId", "feedbackType", "helpful"]
_PREFIX_LENGTHS = range(8, 36)
_SCOPES_KEPT = 16


@dataclass(frozen=True)
class Votes:
    helpful: int = 0
    unhelpful: int = 0
    wrong: int = 0

    def __add__(self, other: "Votes") -> "Votes":
        return Votes(
            self.helpful + other.helpful, self.unhelpful + other.unhelpful, self.wrong + other.wrong
        )


def feedback_events(events: Snapshot) -> pa.Table:
    """The feedback in the events table. Get it with `snapshot.derive(feedback_events)`."""
    rows = events.read(_COLUMNS)
    return rows.filter(pc.equal(rows["type"], FEEDBACK))


def count_votes(
    events: pa.Table, scopes: Collection[str] | None, since: float, until: float
) -> dict[str, Votes]:
    """By `memoryId` as it was logged, which may be a prefix. Other events are passed over."""
    if not events.num_rows:
        return {}
    times = events["timestamp"]
    in_time = pc.and_(pc.greater_equal(times, float(since)), pc.less_equal(times, float(until)))
    wanted = pc.and_(pc.equal(events["type"], FEEDBACK), in_time)
    if scopes is not None:
        wanted = pc.and_(wanted, is_in(events["scope"], scopes))
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for row in events.select(_COLUMNS[3:]).filter(wanted).to_pylist():
        if row["feedbackType"] == "wrong":
            counts[row["memoryId"]]["wrong"] += 1
        elif row["feedbackType"] == "useful" and row["helpful"] in (0, 1):
            counts[row["memoryId"]]["helpful" if row["helpful"] else "unhelpful"] += 1
    return {memory_id: Votes(**count) for memory_id, count in counts.items() if memory_id}


class VotesSoFar:
    """Get it with `snapshot.derive` on the events. Every search asks for them."""

    def __init__(self, events: Snapshot) -> None:
        self._feedback = events.derive(feedback_events)
        self._latest = pc.max(self._feedback["timestamp"]).as_py() or 0
        self._counted = lru_cache(_SCOPES_KEPT)(partial(count_votes, self._feedback))

    def of(self, scopes: Collection[str] | None, now: float) -> dict[str, Votes]:
        """Do not change the result."""
        reach = None if scopes is None else frozenset(scopes)
        return self._counted(reach, 0, min(now, self._latest))


def under_full_ids(votes: dict[str, Votes], ids: pa.ChunkedArray) -> dict[str, Votes]:
    """The plugin logs an id as it was typed. Votes for an unambiguous prefix count here."""
    short = [typed for typed in votes if len(typed) in _PREFIX_LENGTHS]
    if not short:
        return votes
    shortest = _PREFIX_LENGTHS.start
    heads = pc.utf8_slice_codeunits(ids, 0, shortest)
    by_head = defaultdict(list)
    for id_ in ids.filter(is_in(heads, (typed[:shortest] for typed in short))).to_pylist():
        by_head[id_[:shortest]].append(id_)
    joined = dict(votes)
    for typed in short:
        matches = [id_ for id_ in by_head[typed[:shortest]] if id_.startswith(typed)]
        if len(matches) == 1 and matches != [typed]:
            joined[matches[0]] = joined.get(matches[0], Votes()) + votes[typed]
    return joined

"""Deciding which recall wrote each usage stamp, and how sure that is.

A stamp does not name its recall, but a recall's event says how many memories it injected, and so
how many stamps it is owed. Recalls that overlapped form a pool with the stamps that may be theirs.
Within a pool, counting proves some stamps' owners, and replays of the ranking suggest the rest.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from memdeck_core.adapter.recalls import Evidence, InjectedIds, Provenance
from memdeck_core.agents.opencode.history.stamps import Stamp
from memdeck_core.config.agent import GLOBAL
from memdeck_core.recalls.timeline import MAX_STAMP_DELAY, TimelineEvent

MAX_LOST_STAMPS = 1
"""A race inside the plugin now and then loses a stamp. If more are missing, the history is gone."""

_IdsByEvent = Mapping[TimelineEvent, list[str]]


@dataclass(frozen=True)
class Guess:
    """What a replay of the ranking says about one recall."""

    injected: Sequence[str]
    ranked: Sequence[str]
    """More ids than were injected, likeliest first, without those that the stamps rule out."""

    def rank_of(self, memory_id: str) -> int:
        """Return an id's position in `ranked`. An id that is not there comes last."""
        return self.ranked.index(memory_id) if memory_id in self.ranked else len(self.ranked)


@dataclass(frozen=True, eq=False)
class _OpenStamp:
    """A stamped memory, and the recalls that could have stamped it, newest first."""

    memory_id: str
    candidates: tuple[TimelineEvent, ...]


@dataclass(eq=False)
class RecallPool:
    """Recalls that overlapped: each began while an earlier one was still owed a stamp."""

    events: list[TimelineEvent] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    has_strays: bool = False
    """Whether a stamp that no recall was owed followed it, so that counting proves nothing."""

    @property
    def missing(self) -> int:
        """How many stamps its recalls are still owed."""
        return sum(event.count for event in self.events) - len(self.stamps)


# Forming pools


def form_pools(events: Iterable[TimelineEvent], stamps: Iterable[Stamp]) -> list[RecallPool]:
    """Group recalls and stamps, both given oldest first. A recall with no results is left out."""
    builder = _PoolBuilder()
    entries: list[TimelineEvent | Stamp] = [event for event in events if event.count]
    entries.extend(stamps)
    # The sort is stable, so an event comes before a stamp of the same time.
    for entry in sorted(entries, key=lambda entry: entry.at):
        builder.forget_before(entry.at - MAX_STAMP_DELAY)
        if isinstance(entry, TimelineEvent):
            builder.add_recall(entry)
        else:
            builder.add_stamp(entry)
    return list(dict.fromkeys(builder.pool_of.values()))


class _PoolBuilder:
    """Takes recalls and stamps in order of time, and tracks what each recent recall is owed."""

    def __init__(self) -> None:
        self.pool_of: dict[TimelineEvent, RecallPool] = {}
        self._recent: list[TimelineEvent] = []  # The newest comes first.
        self._owed: Counter[TimelineEvent] = Counter()

    def forget_before(self, moment: int) -> None:
        """Stop expecting stamps for the recalls before that moment."""
        while self._recent and self._recent[-1].at < moment:
            self._recent.pop()

    def add_recall(self, event: TimelineEvent) -> None:
        """Put a recall in one pool with those of its scope that are still owed a stamp."""
        self.pool_of[event] = RecallPool([event])
        waiting = [other for other in self._waiting() if other.scope == event.scope]
        self._merge_pools([*waiting, event])
        self._recent.insert(0, event)
        self._owed[event] = event.count

    def add_stamp(self, stamp: Stamp) -> None:
        """Put a stamp in one pool with all the recalls that could have written it."""
        in_scope = [event for event in self._recent if _could_see(event, stamp)]
        # In a pool that is owed anything, the stamps so far may have gone to the wrong recalls.
        unsettled_pools = {self.pool_of[event] for event in self._waiting()}
        candidates = [event for event in in_scope if self.pool_of[event] in unsettled_pools]
        if not candidates:
            if in_scope:
                self.pool_of[in_scope[0]].has_strays = True
            return
        pool = self._merge_pools(candidates)
        pool.stamps.append(stamp)
        # The newest is credited first, so that a lost stamp holds a pool open for one delay only.
        waiting = [event for event in self._waiting() if self.pool_of[event] is pool]
        credited = next((event for event in waiting if event in candidates), waiting[0])
        self._owed[credited] -= 1

    def _waiting(self) -> list[TimelineEvent]:
        return [event for event in self._recent if self._owed[event]]

    def _merge_pools(self, events: list[TimelineEvent]) -> RecallPool:
        pool, *others = dict.fromkeys(self.pool_of[event] for event in events)
        for other in others:
            pool.events = sorted(pool.events + other.events, key=_time_order)
            pool.stamps = sorted(pool.stamps + other.stamps, key=_time_order)
            pool.has_strays |= other.has_strays
            self.pool_of.update(dict.fromkeys(other.events, pool))
        return pool


def _time_order(entry: TimelineEvent | Stamp) -> tuple[int, str]:
    return entry.at, entry.id


def _could_see(event: TimelineEvent, stamp: Stamp) -> bool:
    """Return whether the stamped memory is in a scope that the recall searched."""
    return event.scope in stamp.scopes or GLOBAL in stamp.scopes


# Sharing out a pool's stamps


class Attribution:
    """The owners of one pool's stamps.

    Building it finds what counting alone proves. `share_out` then assigns the rest by replays.
    """

    def __init__(self, pool: RecallPool, known: Mapping[TimelineEvent, Sequence[str]]) -> None:
        """Take the pool, and the results of those of its recalls that were recorded elsewhere."""
        self.pool = pool
        self._known = known
        self._proven: dict[TimelineEvent, list[str]] = {event: [] for event in pool.events}
        self._open = _open_stamps(pool)
        self._prove_known()
        if pool.has_strays:
            return
        while self._prove_sole_candidates():
            pass
        if pool.missing == 0:
            self._prove_identical_recalls()

    def is_proven(self, event: TimelineEvent) -> bool:
        """Return whether all that a recall injected is known without a replay."""
        return event in self._known or len(self._proven[event]) == event.count

    def share_out(self, guesses: Mapping[TimelineEvent, Guess]) -> dict[TimelineEvent, InjectedIds]:
        """Return what each recall injected, given the replays of any of them."""
        assigned = {event: list(ids) for event, ids in self._proven.items()}
        unclaimed = []
        for stamp in self._open:
            claimant = self._claimant(stamp, assigned, guesses)
            if claimant:
                assigned[claimant].append(stamp.memory_id)
            else:
                unclaimed.append(stamp)
        doubted: set[TimelineEvent] = set()
        for stamp in unclaimed:
            doubted.update(stamp.candidates)
            likeliest = self._likeliest_owner(stamp, assigned, guesses)
            if likeliest:
                assigned[likeliest].append(stamp.memory_id)
        return {
            event: self._conclude(event, ids, guesses.get(event), is_doubted=event in doubted)
            for event, ids in assigned.items()
        }

    def _prove_known(self) -> None:
        for event, ids in self._known.items():
            for memory_id in ids:
                for stamp in self._open:
                    if stamp.memory_id == memory_id and event in stamp.candidates:
                        self._open.remove(stamp)
                        self._proven[event].append(memory_id)
                        break

    def _prove_sole_candidates(self) -> bool:
        """Assign the stamps that only one unproven recall could have written. Return if any was."""
        stamps_by_event = defaultdict(list)
        for stamp in self._open:
            candidates = [event for event in stamp.candidates if not self.is_proven(event)]
            if len(candidates) == 1:
                stamps_by_event[candidates[0]].append(stamp)
        settled = set()
        for event, stamps in stamps_by_event.items():
            if len(self._proven[event]) + len(stamps) <= event.count:
                self._proven[event] += [stamp.memory_id for stamp in stamps]
                settled.update(stamps)
        self._open = [stamp for stamp in self._open if stamp not in settled]
        return bool(settled)

    def _prove_identical_recalls(self) -> None:
        """Assign every id to every unproven recall, if each id has a stamp for each of them."""
        events = [event for event in self.pool.events if not self.is_proven(event)]
        stamp_counts = Counter(stamp.memory_id for stamp in self._open)
        for event in events:
            stamp_counts.update(self._proven[event])
        if set(stamp_counts.values()) != {len(events)}:
            return
        if all(event.count == len(stamp_counts) for event in events):
            self._proven.update({event: list(stamp_counts) for event in events})
            self._open = []

    def _still_owed(self, stamp: _OpenStamp, assigned: _IdsByEvent) -> list[TimelineEvent]:
        return [
            event
            for event in stamp.candidates
            if event not in self._known and len(assigned[event]) < event.count
        ]

    def _claimant(
        self, stamp: _OpenStamp, assigned: _IdsByEvent, guesses: Mapping[TimelineEvent, Guess]
    ) -> TimelineEvent | None:
        """Return the newest recall whose replay injects the stamped memory, and still lacks it."""
        for event in self._still_owed(stamp, assigned):
            replayed_ids = guesses[event].injected if event in guesses else ()
            if replayed_ids.count(stamp.memory_id) > assigned[event].count(stamp.memory_id):
                return event
        return None

    def _likeliest_owner(
        self, stamp: _OpenStamp, assigned: _IdsByEvent, guesses: Mapping[TimelineEvent, Guess]
    ) -> TimelineEvent | None:
        """Return the recall whose replay ranks the memory highest, preferring one that lacks it."""

        def unlikeliness(event: TimelineEvent) -> tuple[bool, int]:
            rank = guesses[event].rank_of(stamp.memory_id) if event in guesses else 0
            return stamp.memory_id in assigned[event], rank

        return min(self._still_owed(stamp, assigned), key=unlikeliness, default=None)

    def _conclude(
        self, event: TimelineEvent, ids: list[str], guess: Guess | None, *, is_doubted: bool
    ) -> InjectedIds:
        """Grade the ids that were assigned to a recall, and put them in the replay's order."""
        if self.is_proven(event) and len(self.pool.events) == 1:
            evidence = Evidence.RECORDED
            source = Provenance.STAMPS
        elif self.is_proven(event):
            evidence = Evidence.CONFIRMED
            source = Provenance.SHARED_STAMPS
        elif guess and not is_doubted and self._replay_agrees(event, ids, guess):
            evidence = Evidence.CONFIRMED
            source = Provenance.STAMPS_AND_REPLAY
        else:
            ids, source = self._estimate(event, ids, guess)
            evidence = Evidence.ESTIMATE if ids else Evidence.UNKNOWN
        if guess:
            ids = sorted(ids, key=guess.rank_of)
        return InjectedIds(tuple(ids), evidence, source, replayed=guess is not None)

    def _replay_agrees(self, event: TimelineEvent, ids: list[str], guess: Guess) -> bool:
        # With a stamp lost, a wrong replay could borrow a neighbour's and leave no trace.
        is_complete = self.pool.missing == 0 and len(ids) == event.count
        return is_complete and sorted(ids) == sorted(guess.injected)

    def _estimate(
        self, event: TimelineEvent, assigned_ids: list[str], guess: Guess | None
    ) -> tuple[list[str], Provenance]:
        """Return the stamped ids, made up to the recall's count with the replay's best."""
        # Once history is gone only each row's last stamp is left, and sharing those out misleads.
        stamped = assigned_ids if self.pool.missing <= MAX_LOST_STAMPS else self._proven[event]
        if guess is None:
            return stamped, Provenance.SOME_STAMPS if stamped else Provenance.NONE
        others = [memory_id for memory_id in guess.ranked if memory_id not in stamped]
        ids = [*stamped, *others][: event.count]
        if stamped:
            return ids, Provenance.STAMPS_AND_REPLAY
        return ids, Provenance.REPLAY if ids else Provenance.NONE


def _open_stamps(pool: RecallPool) -> list[_OpenStamp]:
    """Pair each of a pool's stamps with the recalls that came shortly before it."""
    open_stamps = []
    recent: list[TimelineEvent] = []  # The newest comes first.
    begun_count = 0
    for stamp in pool.stamps:
        while begun_count < len(pool.events) and pool.events[begun_count].at <= stamp.at:
            recent.insert(0, pool.events[begun_count])
            begun_count += 1
        recent = [event for event in recent if stamp.at - event.at <= MAX_STAMP_DELAY]
        candidates = tuple(event for event in recent if _could_see(event, stamp))
        open_stamps.append(_OpenStamp(stamp.id, candidates))
    return open_stamps

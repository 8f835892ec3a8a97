"""Grouping recalls with the stamps that may be theirs. A stamp does not name its recall."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from memdeck_core.agents.opencode.history.stamps import Stamp
from memdeck_core.config.agent import GLOBAL
from memdeck_core.recalls.timeline import LONGEST_DELAY, Event


@dataclass(frozen=True)
class Shared:
    """A stamp, and the recalls that could have written it, newest first."""

    stamp: Stamp
    owners: tuple[Event, ...]


@dataclass(eq=False)
class Pool:
    """Recalls that overlapped: each began while an earlier one was still owed a stamp."""

    events: list[Event] = field(default_factory=list)
    stamps: list[Stamp] = field(default_factory=list)
    has_strays: bool = False
    """Whether a stamp that no recall was owed followed it, so that counting proves nothing."""

    @property
    def missing(self) -> int:
        return sum(event.count for event in self.events) - len(self.stamps)

    def shared(self) -> list[Shared]:
        found, begun, recent = [], 0, list[Event]()
        for stamp in self.stamps:
            while begun < len(self.events) and self.events[begun].at <= stamp.at:
                recent.insert(0, self.events[begun])
                begun += 1
            recent = [event for event in recent if stamp.at - event.at <= LONGEST_DELAY]
            found.append(Shared(stamp, tuple(e for e in recent if _reaches(e, stamp))))
        return found


def form_pools(events: Iterable[Event], stamps: Iterable[Stamp]) -> list[Pool]:
    """Both in order of time. A recall that injected nothing is in no pool."""
    sweep = _Sweep()
    happenings: list[Event | Stamp] = [*(event for event in events if event.count), *stamps]
    for what in sorted(happenings, key=lambda each: each.at):  # Stable: events first on a tie.
        sweep.forget_before(what.at - LONGEST_DELAY)
        if isinstance(what, Event):
            sweep.begin(what)
        else:
            sweep.credit(what)
    return list(dict.fromkeys(sweep.pools.values()))


def _reaches(event: Event, stamp: Stamp) -> bool:
    return event.scope in stamp.scopes or GLOBAL in stamp.scopes


class _Sweep:
    def __init__(self) -> None:
        self.pools: dict[Event, Pool] = {}
        self._recent: list[Event] = []
        self._owed: Counter[Event] = Counter()

    def forget_before(self, moment: int) -> None:
        while self._recent and self._recent[-1].at < moment:
            self._recent.pop()

    def begin(self, event: Event) -> None:
        self.pools[event] = Pool([event])
        waiting = [e for e in self._recent if self._owed[e] and e.scope == event.scope]
        self._join([*waiting, event])
        self._recent.insert(0, event)
        self._owed[event] = event.count

    def credit(self, stamp: Stamp) -> None:
        near = [event for event in self._recent if _reaches(event, stamp)]
        # In a pool that is owed anything, the credits so far may have gone to the wrong recalls.
        unsettled = {self.pools[event] for event in self._recent if self._owed[event]}
        if not (possible := [event for event in near if self.pools[event] in unsettled]):
            for event in near[:1]:
                self.pools[event].has_strays = True
            return
        pool = self._join(possible)
        pool.stamps.append(stamp)
        # The newest is paid first, so that a lost stamp holds a pool open for one delay only.
        owed = [event for event in self._recent if self._owed[event] and self.pools[event] is pool]
        self._owed[next((event for event in owed if event in possible), owed[0])] -= 1

    def _join(self, events: list[Event]) -> Pool:
        pool, *others = dict.fromkeys(self.pools[event] for event in events)
        for other in others:
            pool.events = sorted(pool.events + other.events, key=lambda e: (e.at, e.id))
            pool.stamps = sorted(pool.stamps + other.stamps, key=lambda s: (s.at, s.id))
            pool.has_strays |= other.has_strays
            self.pools.update(dict.fromkeys(other.events, pool))
        return pool

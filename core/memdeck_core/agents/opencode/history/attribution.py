"""Deciding which of a pool's stamps each recall wrote, and how sure that is."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from memdeck_core.adapter.recalls import Answer, Evidence, Source
from memdeck_core.agents.opencode.history.pools import Pool, Shared
from memdeck_core.recalls.timeline import Event

Ids = Sequence[str]

MOST_MISSING = 1
"""A race inside the plugin now and then loses a stamp. With more gone, so is the history."""


@dataclass(frozen=True)
class Guess:
    """A replay of one recall."""

    injected: Ids
    ranked: Ids
    """The likeliest first, and more of them, less those that the stamps rule out."""

    def place_of(self, memory_id: str) -> int:
        return self.ranked.index(memory_id) if memory_id in self.ranked else len(self.ranked)


class Attribution:
    """First what counting alone proves; `answers` then shares out the rest with replays."""

    def __init__(self, pool: Pool, known: Mapping[Event, Ids]) -> None:
        """`known` holds the results of the recalls that were written down elsewhere."""
        self.pool = pool
        self._known = known
        self._proven: dict[Event, list[str]] = {event: [] for event in pool.events}
        self._open = pool.shared()
        self._take_known()
        while not pool.has_strays and self._take_those_with_one_owner():
            pass
        if pool.missing == 0 and not pool.has_strays:
            self._take_if_all_alike()

    def is_proven(self, event: Event) -> bool:
        return event in self._known or len(self._proven[event]) == event.count

    def answers(self, guesses: Mapping[Event, Guess]) -> dict[Event, Answer]:
        given = {event: list(ids) for event, ids in self._proven.items()}
        unexplained = [s for s in self._open if not self._give_to_claimant(s, given, guesses)]
        for shared in unexplained:
            self._give_to_likeliest(shared, given, guesses)
        doubted = {owner for shared in unexplained for owner in shared.owners}
        answers = {}
        for event, ids in given.items():
            guess = guesses.get(event)
            if self.is_proven(event):
                alone = len(self.pool.events) == 1
                evidence = Evidence.RECORDED if alone else Evidence.CONFIRMED
                source = Source.STAMPS if alone else Source.SHARED_STAMPS
            elif guess and event not in doubted and self._bears_out(event, ids, guess):
                evidence, source = Evidence.CONFIRMED, Source.STAMPS_AND_REPLAY
            else:
                ids, source = self._estimate(event, ids, guess)
                evidence = Evidence.ESTIMATE if ids else Evidence.UNKNOWN
            ordered = sorted(ids, key=guess.place_of) if guess else ids
            answers[event] = Answer(tuple(ordered), evidence, source, replayed=guess is not None)
        return answers

    def _take_known(self) -> None:
        for event, ids in self._known.items():
            for id_ in ids:
                own = next((s for s in self._open if s.stamp.id == id_ and event in s.owners), None)
                if own:
                    self._open.remove(own)
                    self._proven[event].append(id_)

    def _take_those_with_one_owner(self) -> bool:
        only: dict[Event, list[Shared]] = defaultdict(list)
        for shared in self._open:
            owners = [owner for owner in shared.owners if not self.is_proven(owner)]
            if len(owners) == 1:
                only[owners[0]].append(shared)
        taken: set[int] = set()
        for event, stamps in only.items():
            if len(self._proven[event]) + len(stamps) <= event.count:
                self._proven[event] += [shared.stamp.id for shared in stamps]
                taken.update(map(id, stamps))
        self._open = [shared for shared in self._open if id(shared) not in taken]
        return bool(taken)

    def _take_if_all_alike(self) -> None:
        """If every id has a stamp for each of the recalls, then each of them injected it."""
        events = [event for event in self.pool.events if not self.is_proven(event)]
        counts = Counter(shared.stamp.id for shared in self._open)
        for event in events:
            counts.update(self._proven[event])
        if set(counts.values()) == {len(events)} and all(e.count == len(counts) for e in events):
            self._proven.update({event: list(counts) for event in events})
            self._open = []

    def _owed(self, shared: Shared, given: Mapping[Event, Ids]) -> list[Event]:
        return [e for e in shared.owners if e not in self._known and len(given[e]) < e.count]

    def _give_to_claimant(
        self, shared: Shared, given: Mapping[Event, list[str]], guesses: Mapping[Event, Guess]
    ) -> bool:
        id_ = shared.stamp.id
        for event in self._owed(shared, given):
            if event in guesses and guesses[event].injected.count(id_) > given[event].count(id_):
                given[event].append(id_)
                return True
        return False

    def _give_to_likeliest(
        self, shared: Shared, given: Mapping[Event, list[str]], guesses: Mapping[Event, Guess]
    ) -> None:
        id_ = shared.stamp.id

        def doubt(event: Event) -> tuple[bool, int]:
            return id_ in given[event], guesses[event].place_of(id_) if event in guesses else 0

        if owed := self._owed(shared, given):
            given[min(owed, key=doubt)].append(id_)

    def _bears_out(self, event: Event, ids: Ids, guess: Guess) -> bool:
        """With a stamp lost, a wrong replay could borrow a neighbour's and leave no trace."""
        whole = self.pool.missing == 0 and len(ids) == event.count
        return whole and sorted(ids) == sorted(guess.injected)

    def _estimate(self, event: Event, given: Ids, guess: Guess | None) -> tuple[list[str], Source]:
        # Once history is gone only each row's last stamp is left, and sharing those out misleads.
        stamped = list(given if self.pool.missing <= MOST_MISSING else self._proven[event])
        if guess is None:
            return stamped, Source.SOME_STAMPS if stamped else Source.NONE
        others = [id_ for id_ in guess.ranked if id_ not in stamped]
        ids = [*stamped, *others][: event.count]
        return ids, Source.STAMPS_AND_REPLAY if stamped else Source.REPLAY if ids else Source.NONE

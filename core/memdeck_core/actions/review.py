"""An operator's way through the close pairs that consolidation held back."""

from collections.abc import Sequence
from enum import Enum, auto

from memdeck_core.actions.consolidate import ClosePair
from memdeck_core.actions.merge import plan_merge
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Plan
from memdeck_core.store.memories import ACTIVE, Memories, Memory


class Verdict(Enum):
    KEEP_OLDER = auto()
    KEEP_NEWER = auto()
    KEEP_BOTH = auto()
    NEVER_ASK = auto()


class Review:
    """It stores nothing: the verdicts become a plan.

    A pair is passed over once either of its memories is merged away, so nobody is asked to
    keep a memory that is already gone.
    """

    def __init__(self, deck: Deck, pairs: Sequence[ClosePair]) -> None:
        self._deck = deck
        self._memories: Memories = deck.memories()
        active = set(self._memories.within()["id"].to_pylist())
        self.pairs = [pair for pair in pairs if active.issuperset(pair.ids)]
        self._verdicts: dict[int, Verdict] = {}
        self.place = 0

    @property
    def current(self) -> ClosePair | None:
        """None once every pair has had its turn."""
        return self.pairs[self.place] if self.place < len(self.pairs) else None

    @property
    def decided(self) -> int:
        """How many verdicts would change something."""
        return sum(verdict is not Verdict.KEEP_BOTH for verdict in self._verdicts.values())

    def memory(self, memory_id: str) -> Memory:
        """As it was when the review began."""
        memory = self._memories.get(memory_id)
        assert memory is not None
        assert memory.status == ACTIVE
        return memory

    def decide(self, verdict: Verdict) -> None:
        self._verdicts[self.place] = verdict
        gone = self._merges().keys()
        self.place += 1
        while (pair := self.current) and not gone.isdisjoint(pair.ids):
            self.place += 1

    def back(self) -> None:
        """Take back the last verdict."""
        if self._verdicts:
            self.place, _ = self._verdicts.popitem()

    def plan(self) -> Plan:
        apart = [self.pairs[i].ids for i, v in self._verdicts.items() if v is Verdict.NEVER_ASK]
        return plan_merge(self._deck, self._merges(), apart, self._memories)

    def _merges(self) -> dict[str, str]:
        merges = {}
        for place, verdict in self._verdicts.items():
            older, newer = self.pairs[place].ids
            if verdict is Verdict.KEEP_OLDER:
                merges[newer] = older
            elif verdict is Verdict.KEEP_NEWER:
                merges[older] = newer
        return merges

"""Merging what provably says the same, and taking a person through the other close pairs."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from memdeck_core.actions.duplicates import DuplicateFinder, ExactDuplicates, first_pairs
from memdeck_core.actions.memories import require_hiding
from memdeck_core.actions.merging import kept_apart, plan_merge
from memdeck_core.actions.selection import by_scope
from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import LOCAL, Engine
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress, no_progress, with_progress
from memdeck_core.scopes.catalog import scope_name
from memdeck_core.search.similar_pairs import Pairs, approximation_notice
from memdeck_core.store.memories import Memory
from memdeck_core.text.claims.comparing import disagreement
from memdeck_core.text.display import counted

MOST_PAIRS = 500_000
"""Pairs grow as the square of a run of near copies. The rest come up once these are settled."""
UNPROVEN = "close, but not provably the same"

_MOST_PAIRS_EXPLAINED = 5_000


class ClosePair(NamedTuple):
    """Two memories that are alike, but that only a person may merge."""

    ids: tuple[str, str]
    """The older memory comes first."""
    cosine: float | None
    """This is None for a pair that was found by its words."""
    reason: str

    def to_json(self) -> dict[str, Any]:
        """Return the pair as the plan's `review` lists it."""
        cosine = self.cosine and round(self.cosine, 4)
        return {"ids": list(self.ids), "reason": self.reason, "cosine": cosine}


@dataclass(frozen=True)
class Consolidation:
    """The merges that need no judgement, and the pairs that do."""

    plan: Plan
    review: list[ClosePair]
    """The closest pair comes first. None names a memory that the plan merges away."""


def plan_consolidate(
    deck: Deck, scope: str | None, progress: Progress = no_progress, *, engine: Engine = LOCAL
) -> Plan:
    """Plan to merge the exact duplicates in one scope, or with None within each scope."""
    return consolidation(deck, scope, progress, engine=engine).plan


def consolidation(
    deck: Deck, scope: str | None, progress: Progress = no_progress, *, engine: Engine = LOCAL
) -> Consolidation:
    """Return the plan of `plan_consolidate`, together with the pairs that it leaves for review."""
    memories = deck.memories()
    require_hiding(deck, memories)
    scopes = [rows for _, rows in by_scope(memories, None if scope is None else [scope])]
    finder = DuplicateFinder(deck, memories, engine, progress)
    duplicates_by_scope = finder.exact_duplicates(scopes)

    apart = kept_apart(deck, memories)
    threshold = deck.settings.agent.dedup.consolidate_threshold
    limit = partial(first_pairs, MOST_PAIRS + len(apart))
    pairs_by_scope = finder.close_pairs(duplicates_by_scope, threshold, limit)
    open_pairs = _open_pairs(duplicates_by_scope, pairs_by_scope, apart, progress)
    review = sorted(islice(open_pairs, MOST_PAIRS), key=lambda pair: -(pair.cosine or 0))

    merges: dict[str, str] = {}
    for duplicates in duplicates_by_scope:
        merges.update(duplicates.merges())
    merging = plan_merge(deck, merges, memories=memories)

    uncompared_count = sum(duplicates.uncompared_count for duplicates in duplicates_by_scope)
    notes = [*merging.notes, *_notes(deck, len(review), uncompared_count)]
    for rows in scopes:
        caveat = approximation_notice(memories, rows)
        if caveat and caveat not in notes:
            notes.append(caveat)
    plan = dataclasses.replace(
        merging,
        kind="consolidate",
        title=f"Consolidate {'every scope' if scope is None else scope_name(deck, scope)}",
        notes=notes,
        command=shell_command("consolidate", "--all" if scope is None else scope),
        data={"review": [pair.to_json() for pair in review], "not_compared": uncompared_count},
    )
    return Consolidation(plan, review)


def _open_pairs(
    duplicates_by_scope: Sequence[ExactDuplicates],
    pairs_by_scope: Iterable[Pairs],
    apart: set[frozenset[str]],
    progress: Progress,
) -> Iterator[ClosePair]:
    """Yield the pairs that nobody has settled: in each scope the closest, and explained, first."""
    for duplicates, pairs in zip(duplicates_by_scope, pairs_by_scope, strict=True):
        settled = duplicates.after_merging(apart)
        order = (-pairs.cosine).argsort(kind="stable")
        older_rows, newer_rows = duplicates.by_age(pairs.first[order], pairs.second[order])
        cosines = with_progress(pairs.cosine[order].tolist(), "Reading close pairs", progress)
        ranked = enumerate(zip(older_rows, newer_rows, cosines, strict=True))
        for rank, (older, newer, cosine) in ranked:
            ids = (duplicates.ids[older], duplicates.ids[newer])
            if frozenset(ids) in settled:
                continue
            reason = None
            if rank < _MOST_PAIRS_EXPLAINED:
                reason = disagreement(duplicates.texts[older], duplicates.texts[newer])
            yield ClosePair(ids, cosine, reason or UNPROVEN)


def _notes(deck: Deck, pair_count: int, uncompared_count: int) -> list[str]:
    notes = []
    if pair_count:
        pairs = counted(pair_count, "close pair")
        if pair_count >= MOST_PAIRS:
            pairs = f"The first {pairs}"
        notes.append(f"{pairs} may not say the same, and will wait for a review.")
    if uncompared_count and Capability.VECTORS in deck.agent.capabilities:
        memories = counted(uncompared_count, "memory")
        notes.append(
            f"For want of a comparable vector, only the text of {memories} could be held against "
            "the rest. `memdeck reembed` mends that."
        )
    return notes


class PairChoice(Enum):
    """What a person decides about a close pair."""

    KEEP_OLDER = auto()
    KEEP_NEWER = auto()
    KEEP_BOTH = auto()
    NEVER_ASK = auto()


class PairReview:
    """A person's way through the close pairs. Nothing is stored: the choices become a plan.

    A pair is passed over once either of its memories is merged away, so nobody is asked to keep a
    memory that is already gone.
    """

    def __init__(self, deck: Deck, pairs: Sequence[ClosePair]) -> None:
        self._deck = deck
        self._memories = deck.memories()
        self._choices: dict[int, PairChoice] = {}
        active_ids = set(self._memories.within()["id"].to_pylist())
        self.pairs = [pair for pair in pairs if active_ids.issuperset(pair.ids)]
        self.position = 0

    @property
    def current(self) -> ClosePair | None:
        """The pair to decide on, or None once every pair has had its turn."""
        return self.pairs[self.position] if self.position < len(self.pairs) else None

    @property
    def decided(self) -> int:
        """The number of choices that would change something."""
        return len([each for each in self._choices.values() if each is not PairChoice.KEEP_BOTH])

    def memory(self, memory_id: str) -> Memory:
        """Return a memory of one of the pairs, as it was when the review began."""
        memory = self._memories.get(memory_id)
        assert memory is not None
        return memory

    def decide(self, choice: PairChoice) -> None:
        """Record the choice for the current pair, and go on to the next that is still open."""
        self._choices[self.position] = choice
        merged_away = self._merges().keys()
        self.position += 1
        while self.current and not merged_away.isdisjoint(self.current.ids):
            self.position += 1

    def back(self) -> None:
        """Take back the last choice."""
        if self._choices:
            self.position, _ = self._choices.popitem()

    def plan(self) -> Plan:
        """Return the plan that carries out the choices so far."""
        apart = [
            self.pairs[position].ids
            for position, choice in self._choices.items()
            if choice is PairChoice.NEVER_ASK
        ]
        return plan_merge(self._deck, self._merges(), apart, self._memories)

    def _merges(self) -> dict[str, str]:
        merges = {}
        for position, choice in self._choices.items():
            older, newer = self.pairs[position].ids
            if choice is PairChoice.KEEP_OLDER:
                merges[newer] = older
            elif choice is PairChoice.KEEP_NEWER:
                merges[older] = newer
        return merges

"""Merging what provably says the same, and setting other close pairs aside for a person."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from memdeck_core.actions.comparing import Comparer
from memdeck_core.actions.edges import kept_apart
from memdeck_core.actions.likeness import Likeness, by_scope
from memdeck_core.actions.merge import plan_merge
from memdeck_core.actions.thinning import first_pairs
from memdeck_core.deck import Deck
from memdeck_core.engines.engine import LOCAL, Engine
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress, no_progress, with_progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.search.pairs import approximation
from memdeck_core.search.tiles import Pairs
from memdeck_core.text.differences import disagreement
from memdeck_core.text.display import counted

MOST_PAIRS = 500_000
"""Pairs grow as the square of a run of near copies. The rest come up once these are settled."""
_MOST_PAIRS_EXPLAINED = 5_000
UNPROVEN = "close, but not provably the same"


class ClosePair(NamedTuple):
    ids: tuple[str, str]
    """The older first."""
    cosine: float
    reason: str

    def to_json(self) -> dict[str, Any]:
        return {"ids": list(self.ids), "reason": self.reason, "cosine": round(self.cosine, 4)}


@dataclass(frozen=True)
class Consolidation:
    plan: Plan
    review: list[ClosePair]
    """The closest first. They name no memory that the plan merges away."""


def plan_consolidate(
    deck: Deck, scope: str | None, progress: Progress = no_progress, *, engine: Engine = LOCAL
) -> Plan:
    """Of one scope, or with None of each scope in turn. It never merges across scopes."""
    return consolidation(deck, scope, progress, engine=engine).plan


def consolidation(
    deck: Deck, scope: str | None, progress: Progress = no_progress, *, engine: Engine = LOCAL
) -> Consolidation:
    memories = deck.memories()
    comparer = Comparer(deck, memories, engine, progress)
    scopes = [rows for _, rows in by_scope(memories, None if scope is None else [scope])]
    likenesses = comparer.likenesses(scopes)
    apart, threshold = kept_apart(deck, memories), deck.settings.agent.dedup.consolidate_threshold
    close = comparer.close(likenesses, threshold, partial(first_pairs, MOST_PAIRS + len(apart)))
    held = (
        pair
        for likeness, pairs in zip(likenesses, close, strict=True)
        for pair in _held_back(likeness, pairs, apart, progress)
    )
    review = sorted(islice(held, MOST_PAIRS), key=lambda pair: -pair.cosine)
    merges = {copy: into for each in likenesses for copy, into in each.merges().items()}
    uncompared = sum(likeness.uncompared for likeness in likenesses)
    caveats = dict.fromkeys(filter(None, (approximation(memories, rows) for rows in scopes)))
    merging = plan_merge(deck, merges, memories=memories)
    where = "every scope" if scope is None else scope_names(deck).get(scope, scope)
    plan = dataclasses.replace(
        merging,
        kind="consolidate",
        title=f"Consolidate {where}",
        notes=[*merging.notes, *_notes(len(review), uncompared), *caveats],
        command=shell_command("consolidate", "--all" if scope is None else scope),
        data={"review": [pair.to_json() for pair in review], "not_compared": uncompared},
    )
    return Consolidation(plan, review)


def _held_back(
    likeness: Likeness, pairs: Pairs, apart: set[frozenset[str]], progress: Progress
) -> Iterator[ClosePair]:
    """The closest first, since only so many are explained."""
    settled, ids, texts = likeness.settled(apart), likeness.ids, likeness.texts
    order = (-pairs.cosine).argsort(kind="stable")
    ends = likeness.by_age(pairs.first[order], pairs.second[order])
    cosines = with_progress(pairs.cosine[order].tolist(), "Reading close pairs", progress)
    for done, (older, newer, cosine) in enumerate(zip(*ends, cosines, strict=True)):
        if frozenset(pair := (ids[older], ids[newer])) not in settled:
            why = done < _MOST_PAIRS_EXPLAINED and disagreement(texts[older], texts[newer])
            yield ClosePair(pair, cosine, why or UNPROVEN)


def _notes(pairs: int, uncompared: int) -> list[str]:
    notes = []
    if pairs:
        count = f"{'The first ' if pairs >= MOST_PAIRS else ''}{counted(pairs, 'close pair')}"
        notes.append(f"{count} may not say the same, and will wait for a review.")
    if uncompared:
        notes.append(
            f"For want of a comparable vector, only the text of {counted(uncompared, 'memory')} "
            "could be held against the rest. `memdeck reembed` mends that."
        )
    return notes

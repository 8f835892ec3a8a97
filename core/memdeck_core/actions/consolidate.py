"""Merging what provably says the same, and setting other close pairs aside for a person."""

import dataclasses
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from memdeck_core.actions.edges import kept_apart
from memdeck_core.actions.likeness import Likeness, by_scope
from memdeck_core.actions.merge import plan_merge
from memdeck_core.actions.plan import Plan, shell_command
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress, no_progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.search.pairs import comparable_sets
from memdeck_core.store.memories import Memories
from memdeck_core.text.disagreement import disagreement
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


def plan_consolidate(deck: Deck, scope: str | None, progress: Progress = no_progress) -> Plan:
    """Of one scope, or with None of each scope in turn. It never merges across scopes."""
    return consolidation(deck, scope, progress).plan


def consolidation(deck: Deck, scope: str | None, progress: Progress = no_progress) -> Consolidation:
    memories = deck.memories()
    apart, threshold = kept_apart(deck, memories), deck.settings.plugin.dedup.consolidate_threshold
    merges: dict[str, str] = {}
    review: list[ClosePair] = []
    uncompared = 0
    for _, rows in by_scope(memories, None if scope is None else [scope]):
        likeness = Likeness(memories, rows)
        merges |= likeness.merges()
        review += _held_back(likeness, threshold, apart, MOST_PAIRS - len(review), progress)
        uncompared += _uncompared(memories, rows)
    review.sort(key=lambda pair: -pair.cosine)
    merging = plan_merge(deck, merges, memories=memories)
    where = "every scope" if scope is None else scope_names(deck).get(scope, scope)
    plan = dataclasses.replace(
        merging,
        kind="consolidate",
        title=f"Consolidate {where}",
        notes=[*merging.notes, *_notes(len(review), uncompared)],
        command=shell_command("consolidate", "--all" if scope is None else scope),
        data={"review": [pair.to_json() for pair in review], "not_compared": uncompared},
    )
    return Consolidation(plan, review)


def _held_back(
    likeness: Likeness, threshold: float, apart: set[frozenset[str]], room: int, progress: Progress
) -> list[ClosePair]:
    settled, times = likeness.settled(apart), likeness.rows["timestamp"].to_pylist()
    found: dict[tuple[int, int], ClosePair] = {}
    for batch in likeness.close(threshold, progress):
        for newer, older, cosine in zip(*(column.tolist() for column in batch), strict=True):
            if len(found) >= room:
                return list(found.values())
            if times[newer] < times[older]:
                newer, older = older, newer
            ids = likeness.ids[older], likeness.ids[newer]
            if (older, newer) not in found and frozenset(ids) not in settled:
                explain = len(found) < _MOST_PAIRS_EXPLAINED
                why = explain and disagreement(likeness.texts[older], likeness.texts[newer])
                found[older, newer] = ClosePair(ids, cosine, why or UNPROVEN)
    return list(found.values())


def _uncompared(memories: Memories, rows: pa.Table) -> int:
    """How many rows lie outside the largest set of vectors that can be compared."""
    return int(rows.num_rows) - max(map(len, comparable_sets(memories, rows)), default=0)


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

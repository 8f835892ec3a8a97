"""Erasing in the stores that restores have replaced, which memdeck keeps beside this one.

They are erased in before the store itself. The journal holds no text, so an erasure that is
finished after a crash could no longer look for the text in them.
"""

import dataclasses
from collections.abc import Mapping
from contextlib import suppress

from memdeck_core.actions.erasure.barring import barring_record
from memdeck_core.actions.erasure.cutting import cut_memories, cut_steps
from memdeck_core.actions.erasure.hashed_ids import dropping_hashed_ids
from memdeck_core.actions.erasure.traces import Target, find_traces
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.journal.applying import apply
from memdeck_core.journal.operations import Erasure
from memdeck_core.journal.plan import Plan, Report, Reversal
from memdeck_core.journal.recovery import replaced_decks
from memdeck_core.journal.steps import Purge, Step
from memdeck_core.progress import Progress
from memdeck_core.store.maintenance.swap import replaced_stores


def replaced_note(deck: Deck) -> list[str]:
    folders = replaced_stores(deck.store.location)
    return [f"The same goes from {folder}, which a restore replaced." for folder in folders]


def erase_in_replaced(
    deck: Deck, target: Target, progress: Progress, new_ids: Mapping[str, str] | None = None
) -> dict[str, int]:
    """Erase the target in each replaced store, and return how many rows changed in each.

    `new_ids` are the ids that replace hashed ones, so that every store gets the same.
    """
    changed = {}
    for old in replaced_decks(deck):
        with suppress(MemdeckError):  # It is damaged. The receipt names any file with the text.
            changed[old.settings.store] = _erase_in(old, target, progress, new_ids)
    return changed


def _erase_in(
    deck: Deck, target: Target, progress: Progress, new_ids: Mapping[str, str] | None
) -> int:
    counts: dict[str, int] = {}

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        ids = set(target.memories)
        if target.scope is not None:
            ids.update(deck.memories().within([target.scope], hidden=True)["id"].to_pylist())
        traces = find_traces(deck, dataclasses.replace(target, memories=ids, keeps_rest=True))
        counts.update(traces.counts())
        return [
            barring_record([], []),
            *traces.steps(),
            *cut_steps(deck, traces.cuts, target.quotes),
            *dropping_hashed_ids(deck, ids | cut_memories(traces.cuts), new_ids),
            Purge(),
        ]

    plan = Plan(
        kind="erase",
        title="Erase what was erased in the store that replaced this one",
        reversal=Reversal.FINAL,
        operation=Erasure(prepare, lambda deck, progress: Report()),
    )
    apply(deck, plan, progress)
    return sum(counts.values())

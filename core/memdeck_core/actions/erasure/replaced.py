"""Erasing in the stores that restores have replaced, which memdeck keeps beside this one."""

import dataclasses
from contextlib import suppress

from memdeck_core.actions.apply import apply
from memdeck_core.actions.erasure.traces import Target, find_traces, quoting
from memdeck_core.actions.plan import Plan, Reversal
from memdeck_core.actions.steps import Purge
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError
from memdeck_core.progress import Progress
from memdeck_core.store.swap import replaced_stores
from memdeck_core.store.tables.plugin import MEMORIES


def replaced_note(deck: Deck) -> list[str]:
    folders = replaced_stores(deck.store.location)
    return [f"The same goes from {folder}, which a restore replaced." for folder in folders]


def erase_in_replaced(deck: Deck, target: Target, progress: Progress) -> None:
    for folder in replaced_stores(deck.store.location):
        settings = dataclasses.replace(deck.settings, store=str(folder))
        old = Deck(settings, clock=deck.now, actor=deck.actor).for_user(deck.store.user)
        with suppress(MemdeckError):  # It is damaged. The receipt names any file with the text.
            _erase_in(old, target, progress)


def _erase_in(deck: Deck, target: Target, progress: Progress) -> None:
    rows = deck.store.snapshot(MEMORIES).read()
    ids = set(target.memories).union(*(keys for _, keys in quoting(MEMORIES, rows, target.quotes)))
    if target.scope is not None:
        ids.update(deck.memories().within([target.scope], hidden=True)["id"].to_pylist())
    steps = [*find_traces(deck, dataclasses.replace(target, memories=ids)).steps(), Purge()]
    title = "Erase what was erased in the store that replaced this one"
    apply(deck, Plan("erase", title, steps=steps, reversal=Reversal.FINAL), progress)

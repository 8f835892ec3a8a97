"""Entry points for programs that use memdeck as a library."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from memdeck_core.actions import demote, move, promote, reconcile, remember
from memdeck_core.actions.crash_line import with_crash_note
from memdeck_core.clock import Clock, system_clock
from memdeck_core.config.settings import load_settings
from memdeck_core.deck import Deck
from memdeck_core.errors import NoStoreError
from memdeck_core.journal import undo
from memdeck_core.journal.plan import Plan
from memdeck_core.search.engine import search as search_memories

__all__ = ["open_deck", "search_memories"]

Planner = TypeVar("Planner", bound=Callable[..., Plan])


def open_deck(
    store: str | Path | None = None,
    *,
    opencode_data: str | Path | None = None,
    embedder: str | None = None,
    read_only: bool = False,
    must_exist: bool = True,
    clock: Clock = system_clock,
) -> Deck:
    """Open a store, by default the plugin's. The first change creates one that is missing."""
    settings = load_settings(
        store=store, opencode_data=opencode_data, embedder=embedder, read_only=read_only
    )
    deck = Deck(settings, clock=clock)
    try:
        deck.store.check()
    except NoStoreError:
        if must_exist:
            raise
    return deck


def _noting_crashes(make_plan: Planner) -> Planner:
    """Make a function's plans warn of a crash of the plugin, as the commands' plans do."""

    @wraps(make_plan)
    def make_noted_plan(deck: Deck, *args: Any, **kwargs: Any) -> Plan:
        return with_crash_note(deck, make_plan(deck, *args, **kwargs))

    return cast(Planner, make_noted_plan)


plan_demote = _noting_crashes(demote.plan_demote)
plan_move = _noting_crashes(move.plan_move)
plan_promote = _noting_crashes(promote.plan_promote)
plan_reconcile = _noting_crashes(reconcile.plan_reconcile)
plan_remember = _noting_crashes(remember.plan_remember)
plan_undo = _noting_crashes(undo.plan_undo)

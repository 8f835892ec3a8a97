"""The documented functions that differ from the core's own in name or behaviour."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

from memdeck_core.actions import demote, move, promote, reconcile, remember
from memdeck_core.deck import Deck
from memdeck_core.journal import undo
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.plan import Plan
from memdeck_core.search.engine import search

search_memories = search

Planner = TypeVar("Planner", bound=Callable[..., Plan])


def _with_notes(make_plan: Planner) -> Planner:
    """Make a function's plans carry the agent's notes, as the commands' plans do."""

    @wraps(make_plan)
    def make_noted_plan(deck: Deck, *args: Any, **kwargs: Any) -> Plan:
        return with_agent_notes(deck, make_plan(deck, *args, **kwargs))

    return cast(Planner, make_noted_plan)


plan_demote = _with_notes(demote.plan_demote)
plan_move = _with_notes(move.plan_move)
plan_promote = _with_notes(promote.plan_promote)
plan_reconcile = _with_notes(reconcile.plan_reconcile)
plan_remember = _with_notes(remember.plan_remember)
plan_undo = _with_notes(undo.plan_undo)

"""Sharing a project's memories with every project."""

from collections.abc import Iterable

from memdeck_core.actions.move import rescope
from memdeck_core.actions.prospects import prospects_as_global
from memdeck_core.actions.selection import command_for, select
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Plan


def plan_promote(deck: Deck, ids: Iterable[str], *, forecast: bool = False) -> Plan:
    """With `forecast`, it also says whether the plugin would recall them, which takes a moment."""
    memories = deck.memories()
    rows = select(memories, ids)
    command = command_for("promote", rows)
    notes = [global_warning(deck)]
    if forecast and rows.num_rows:
        origin = rows["scope"][0].as_py()
        notes.append(str(prospects_as_global(deck, set(rows["id"].to_pylist()), origin)))
    return rescope(deck, memories, rows, "promote", GLOBAL, command, notes)


def global_warning(deck: Deck) -> str:
    """Return a sentence that says how a global memory fares in the agent's ranking."""
    ranking = deck.agent.ranking
    if ranking is None:
        return deck.agent.not_available("A forecast of how a global memory ranks")
    return ranking.describe_global()

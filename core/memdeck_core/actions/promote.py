"""Sharing a project's memories with every project."""

from collections.abc import Iterable

from memdeck_core.actions.move import rescope
from memdeck_core.actions.prospects import prospects_as_global
from memdeck_core.actions.selection import command_for, select
from memdeck_core.config.scope_ids import GLOBAL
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
    """How a global memory fares in the plugin's ranking, under its present settings."""
    plugin = deck.settings.plugin
    if not plugin.include_global_scope:
        return "includeGlobalScope is off, so the plugin never recalls a global memory."
    if plugin.global_discount_factor >= 1:
        return "Every project can recall a global memory."
    return (
        f"The plugin multiplies a global memory's score by {plugin.global_discount_factor:g}, "
        "so it seldom gets past a project's own memories."
    )

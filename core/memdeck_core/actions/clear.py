"""Deleting every memory, episode and fact of a scope. Its events stay, and it can be undone."""

from dataclasses import replace

from memdeck_core.actions.clear_episodes import with_episodes
from memdeck_core.actions.delete import removal
from memdeck_core.deck import Deck
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.store import read_ahead
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted


def plan_clear(deck: Deck, scope: str) -> Plan:
    read_ahead(deck.store, EVENTS, ["scope", "timestamp", "text"])
    memories = deck.memories()
    rows = memories.within([scope], hidden=True)
    name = scope_names(deck).get(scope, scope)
    title = f"Clear {name}: delete {counted(rows.num_rows, 'memory')}"
    command = shell_command("clear", scope)
    plan = removal(deck, memories, rows, "clear", title, command, "decommission")
    if not (plan := with_episodes(deck, plan, scope)).changes:
        return Plan("clear", f"Clear {name}", notes=["The scope has no memories."])
    return replace(plan, typed_name=name)

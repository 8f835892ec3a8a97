"""Deleting every memory of a scope. Its events stay, and it can be undone."""

from dataclasses import replace

from memdeck_core.actions.delete import removal
from memdeck_core.actions.plan import Plan, shell_command
from memdeck_core.deck import Deck
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.text.display import counted


def plan_clear(deck: Deck, scope: str) -> Plan:
    memories = deck.memories()
    rows = memories.within([scope], hidden=True)
    name = scope_names(deck).get(scope, scope)
    if not rows.num_rows:
        return Plan("clear", f"Clear {name}", notes=["The scope has no memories."])
    title = f"Clear {name}: delete {counted(rows.num_rows, 'memory')}"
    command = shell_command("clear", scope)
    plan = removal(deck, memories, rows, "clear", title, command, "decommission")
    return replace(plan, typed_name=name)

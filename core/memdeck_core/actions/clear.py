"""Deleting every memory of a scope. Its events stay, and it can be undone."""

from memdeck_core.actions.delete import events_quoting, leftovers_note
from memdeck_core.actions.plan import Plan, shell_command
from memdeck_core.actions.selection import changes_for
from memdeck_core.actions.steps import Remove
from memdeck_core.deck import Deck
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.tables.plugin import MEMORIES
from memdeck_core.text.display import counted


def plan_clear(deck: Deck, scope: str) -> Plan:
    memories = deck.memories()
    rows = memories.within([scope], hidden=True)
    name = scope_names(deck).get(scope, scope)
    if not rows.num_rows:
        return Plan("clear", f"Clear {name}", notes=["The scope has no memories."])
    quoting = events_quoting(deck, rows)
    return Plan(
        kind="clear",
        title=f"Clear {name}: delete {counted(rows.num_rows, 'memory')}",
        changes=changes_for(rows, "delete"),
        steps=[Remove(MEMORIES, rows["id"].to_pylist())],
        basis=memories,
        notes=[leftovers_note(quoting, "decommission")],
        command=shell_command("clear", scope),
        data={"events_with_text": quoting},
        typed_name=name,
    )

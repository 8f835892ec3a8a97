"""Storing a memory on the operator's word, such as one that capture missed."""

from typing import Any

from memdeck_core.actions.move import new_scope_note
from memdeck_core.deck import Deck
from memdeck_core.journal.applying import with_agent_notes
from memdeck_core.journal.new_rows import checked_text, embed_texts, new_memory
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.tables.common import MEMORIES


def plan_remember(
    deck: Deck, text: str, scope: str, category: str = "fact", **metadata: Any
) -> Plan:
    """It logs no capture event: an operator's work would bend the rate under audit."""
    text = checked_text(text)
    embedded = embed_texts(deck, [text])
    row = new_memory(
        deck,
        text,
        scope,
        embedded.columns[0],
        {"source": "memdeck", **metadata},
        category=category,
        citationSource="explicit-remember",
        citationStatus="pending",
        citationTimestamp=deck.now(),
    )
    options = () if category == "fact" else ("--category", category)
    plan = Plan(
        kind="remember",
        title=f"Store 1 memory in {scope_names(deck).get(scope, scope)}",
        changes=[Change(row["id"], "add", text, {"scope": scope})],
        operation=RowChanges([Insert(MEMORIES, [row])]),
        notes=[*new_scope_note(deck, scope), *embedded.notes],
        command=shell_command("remember", text, "--scope", scope, *options),
    )
    return with_agent_notes(deck, plan)

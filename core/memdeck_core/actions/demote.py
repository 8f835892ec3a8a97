"""Confining global memories to one project."""

from collections.abc import Iterable

from memdeck_core.actions.move import rescope
from memdeck_core.actions.selection import command_for, select
from memdeck_core.config.agent import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.plan import Plan


def plan_demote(deck: Deck, ids: Iterable[str], scope: str) -> Plan:
    if scope == GLOBAL:
        raise BadInputError("A memory cannot be demoted to global.", "Name a project's scope.")
    memories = deck.memories()
    rows = select(memories, ids)
    for row in rows.select(["id", "scope"]).to_pylist():
        if row["scope"] not in (GLOBAL, scope):
            raise BadInputError(
                f"The memory {row['id']} is not global.",
                "`memdeck rescope` moves a memory from one project to another.",
            )
    command = command_for("demote", rows, "--scope", scope)
    notes = ["Other projects will no longer recall it."]
    return rescope(deck, memories, rows, "demote", scope, command, notes)

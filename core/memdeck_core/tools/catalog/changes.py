"""Removing and moving memories. Each needs `confirm`, and `memdeck undo` takes it back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core.config.agent import GLOBAL
from memdeck_core.tools.errors import require_confirmed
from memdeck_core.tools.fields import Confirm, MemoryId, Path, Scope
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


class OneMemory(Arguments):
    id: MemoryId
    scope: Scope = None
    confirm: Confirm = False


class Forget(OneMemory):
    force: bool = Field(False, description="Delete it, rather than disable it.")


class Clear(Arguments):
    scope: Path
    confirm: Confirm = False


@tool(OneMemory, Impact.DESTROYS)
def memory_delete(caller: Caller, given: OneMemory) -> Reply:
    """Delete one memory, whether it is active, disabled or merged."""
    from memdeck_core.actions.memories import plan_delete

    require_confirmed(given.confirm, "memory_delete")
    memory = caller.memory(given.id, caller.reach(given.scope))
    outcome = caller.apply(plan_delete(caller.deck, [memory.id]))
    return Reply(f"Deleted memory {memory.id}.", outcome.to_json())


@tool(Forget, Impact.DESTROYS)
def memory_forget(caller: Caller, given: Forget) -> Reply:
    """Stop a memory from being recalled, and log that it was not useful."""
    from memdeck_core.actions.memories import plan_delete, plan_disable
    from memdeck_core.actions.votes import USEFUL
    from memdeck_core.audit.feedback import cast_vote, feedback_event

    require_confirmed(given.confirm, "memory_forget")
    deck, scope = caller.deck, caller.scope(given.scope)
    memory = caller.memory(given.id, caller.reach(given.scope))
    outcome = caller.apply((plan_delete if given.force else plan_disable)(deck, [memory.id]))
    if outcome.applied:
        origin = {"source": "explicit-forget", "hardDelete": given.force}
        vote = feedback_event(deck, USEFUL, scope, {"memoryId": memory.id, "helpful": 0}, origin)
        cast_vote(deck, vote)
    done = "Deleted" if given.force else "Soft-deleted (disabled)"
    return Reply(f"{done} memory {memory.id}.", outcome.to_json())


@tool(Clear, Impact.DESTROYS)
def memory_clear(caller: Caller, given: Clear) -> Reply:
    """Delete every memory, episode and fact of a scope. Its events stay."""
    from memdeck_core.actions.memories import plan_clear

    require_confirmed(given.confirm, "memory_clear")
    scope = caller.scope(given.scope)
    active = caller.deck.memories().within([scope]).num_rows
    outcome = caller.apply(plan_clear(caller.deck, scope))
    conversed = sum("table" in change.detail for change in outcome.changes)
    others = {
        "disabled or merged": len(outcome.changes) - conversed - active,
        "episodes, facts or queued messages": conversed,
    }
    also = "".join(f" {count} {what} went too." for what, count in others.items() if count > 0)
    return Reply(f"Cleared {active} memories from scope {scope}.{also}", outcome.to_json())


@tool(OneMemory, Impact.DESTROYS)
def memory_scope_promote(caller: Caller, given: OneMemory) -> Reply:
    """Move a project's memory to the global scope, which every project recalls."""
    from memdeck_core.actions.scopes import plan_promote

    require_confirmed(given.confirm, "memory_scope_promote")
    memory = caller.memory(given.id, caller.reach(given.scope))
    outcome = caller.apply(plan_promote(caller.deck, [memory.id]))
    return Reply(f"Promoted memory {memory.id} to global scope.", outcome.to_json())


@tool(OneMemory, Impact.DESTROYS)
def memory_scope_demote(caller: Caller, given: OneMemory) -> Reply:
    """Move a global memory to one project: `scope` is where it goes."""
    from memdeck_core.actions.scopes import plan_demote

    require_confirmed(given.confirm, "memory_scope_demote")
    memory, scope = caller.memory(given.id, [GLOBAL], "global scope"), caller.scope(given.scope)
    outcome = caller.apply(plan_demote(caller.deck, [memory.id], scope))
    return Reply(f"Demoted memory {memory.id} from global to {scope}.", outcome.to_json())

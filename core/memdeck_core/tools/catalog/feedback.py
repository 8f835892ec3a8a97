"""Feedback. It is logged under the full id, so that it counts in ranking.

A vote replaces the caller's earlier one on that memory.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from pydantic import Field

from memdeck_core.tools.fields import Labels, MaybeText, MemoryId, Scope, Text
from memdeck_core.tools.tool import Arguments, Impact, Reply, tool

if TYPE_CHECKING:
    from memdeck_core.tools.caller import Caller


class Missing(Arguments):
    text: Text
    labels: Labels = Field([])
    scope: Scope = None


class Wrong(Arguments):
    id: MemoryId
    reason: MaybeText = ""
    scope: Scope = None


class Useful(Arguments):
    id: MemoryId
    helpful: bool
    scope: Scope = None


class Withdraw(Arguments):
    id: MemoryId
    scope: Scope = None


@tool(Missing, Impact.ADDS)
def memory_feedback_missing(caller: Caller, given: Missing) -> Reply:
    """Report something that should have been remembered. It stores no memory."""
    from memdeck_core.audit.feedback import report_missing

    event = report_missing(caller.deck, given.text, caller.scope(given.scope), given.labels)
    return Reply("Recorded missing-memory feedback.", {"event": event["id"]})


@tool(Wrong, Impact.ADDS)
def memory_feedback_wrong(caller: Caller, given: Wrong) -> Reply:
    """Report that a memory is wrong, which lowers its rank."""
    from memdeck_core.audit.feedback import mark_wrong

    memory = caller.memory(given.id, caller.reach(given.scope))
    event = mark_wrong(caller.deck, memory.id, given.reason, scope=caller.scope(given.scope))
    return Reply(f"Recorded wrong-memory feedback for {memory.id}.", {"event": event["id"]})


@tool(Useful, Impact.ADDS)
def memory_feedback_useful(caller: Caller, given: Useful) -> Reply:
    """Say whether a recalled memory helped, which raises or lowers its rank."""
    from memdeck_core.audit.feedback import mark_useful

    memory, scope = caller.memory(given.id, caller.reach(given.scope)), caller.scope(given.scope)
    event = mark_useful(caller.deck, memory.id, helpful=given.helpful, scope=scope)
    return Reply(f"Recorded recall usefulness feedback for {memory.id}.", {"event": event["id"]})


@tool(Withdraw, Impact.ADDS)
def memory_feedback_withdraw(caller: Caller, given: Withdraw) -> Reply:
    """Take back your vote on a memory."""
    from memdeck_core.audit.feedback import withdraw_vote

    memory = caller.memory(given.id, caller.reach(given.scope))
    withdrawn = withdraw_vote(caller.deck, memory.id)
    if not withdrawn:
        return Reply(f"You have no vote on {memory.id}.", {"withdrawn": []})
    return Reply(f"Withdrew your vote on {memory.id}.", {"withdrawn": withdrawn})

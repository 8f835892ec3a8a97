"""The tools that give feedback on what was recalled.

Feedback is logged under a memory's full id, so that it counts in ranking. A vote replaces the
caller's earlier vote on the same memory.
"""

from pydantic import Field

from memdeck_core import audit
from memdeck_core.tools.caller import Caller
from memdeck_core.tools.tool import (
    Arguments,
    Impact,
    Labels,
    MemoryArguments,
    MemoryId,
    Reply,
    ScopeName,
    Text,
    TextOrEmpty,
    tool,
)


class MissingArguments(Arguments):
    """The arguments of `memory_feedback_missing`."""

    text: Text
    labels: Labels = Field([])
    scope: ScopeName = None


@tool(MissingArguments, Impact.ADDS)
def memory_feedback_missing(caller: Caller, args: MissingArguments) -> Reply:
    """Report something that should have been remembered. It stores no memory."""
    event = audit.report_missing(caller.deck, args.text, caller.scope(args.scope), args.labels)
    return Reply("Recorded missing-memory feedback.", {"event": event["id"]})


class WrongArguments(Arguments):
    """The arguments of `memory_feedback_wrong`."""

    id: MemoryId
    reason: TextOrEmpty = ""
    scope: ScopeName = None


@tool(WrongArguments, Impact.ADDS, overwrites=True)
def memory_feedback_wrong(caller: Caller, args: WrongArguments) -> Reply:
    """Report that a memory is wrong, which lowers its rank."""
    memory = caller.memory(args.id, args.scope)
    event = audit.mark_wrong(caller.deck, memory.id, args.reason, scope=caller.scope(args.scope))
    return Reply(f"Recorded wrong-memory feedback for {memory.id}.", {"event": event["id"]})


class UsefulArguments(Arguments):
    """The arguments of `memory_feedback_useful`."""

    id: MemoryId
    helpful: bool
    scope: ScopeName = None


@tool(UsefulArguments, Impact.ADDS, overwrites=True)
def memory_feedback_useful(caller: Caller, args: UsefulArguments) -> Reply:
    """Say whether a recalled memory helped, which raises or lowers its rank."""
    memory = caller.memory(args.id, args.scope)
    scope = caller.scope(args.scope)
    event = audit.mark_useful(caller.deck, memory.id, helpful=args.helpful, scope=scope)
    return Reply(f"Recorded recall usefulness feedback for {memory.id}.", {"event": event["id"]})


@tool(MemoryArguments, Impact.ADDS, overwrites=True)
def memory_feedback_withdraw(caller: Caller, args: MemoryArguments) -> Reply:
    """Take back your vote on a memory."""
    memory = caller.memory(args.id, args.scope)
    withdrawn = audit.withdraw_vote(caller.deck, memory.id)
    if not withdrawn:
        return Reply(f"You have no vote on {memory.id}.", {"withdrawn": []})
    return Reply(f"Withdrew your vote on {memory.id}.", {"withdrawn": withdrawn})

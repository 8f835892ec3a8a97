"""Applying a plan that a person has confirmed, and what to check and say before asking them."""

from dataclasses import replace

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import RefusedError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Outcome, Plan
from memdeck_core.journal.recovery import recover_replaced
from memdeck_core.journal.steps import Purge
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.tables.common import MEMORIES


def apply(deck: Deck, plan: Plan, progress: Progress = no_progress) -> Outcome:
    """Carry out a plan. Calling this is the confirmation.

    Any action that a crash cut short is finished first, even if the plan is empty.
    """
    check_allowed(deck, plan)
    plan = with_agent_notes(deck, plan)
    if plan.kind == "reconcile":
        recover_replaced(deck, progress)
    operation = plan.operation or RowChanges()
    return operation.run(deck, plan, progress)


def check_allowed(deck: Deck, plan: Plan) -> None:
    """Raise if the plan would be refused, so that nobody is asked to confirm it in vain."""
    agent = deck.agent
    operation = plan.operation or RowChanges()
    if operation.writes_to_store:
        agent.require(Capability.WRITE)
    if operation.writes_to_journal:
        deck.store.require_writable()
    if not plan.needs_closed or plan.is_empty:
        return
    processes = agent.running_processes()
    if processes:
        raise RefusedError(
            f"{agent.title} is running and may be using this store ({processes[0]}), and "
            f"{plan.kind} would break {agent.component}: reads would fail, and deleted memories "
            "could come back.",
            f"Close {agent.title} and try again. If that process does not use this store, name it "
            "in MEMDECK_IGNORE_PROCESSES.",
        )


def with_agent_notes(deck: Deck, plan: Plan) -> Plan:
    """Return the plan as the agent completes it, with the agent's warnings as its first notes.

    A planner that adds, shows or moves memories calls this last, so that a library user sees the
    warnings too. Calling it again replaces them, since the plan may have been joined to others.
    """
    plan = deck.agent.complete_plan(plan)
    warnings = deck.agent.notes_on_plan(plan)
    if not warnings:
        return plan
    other_notes = [note for note in plan.notes if not deck.agent.is_warning(note)]
    return replace(plan, notes=[*warnings, *other_notes])


def running_agent_warning(deck: Deck, plan: Plan) -> str | None:
    """Return what a running agent means for this change, or None if it means nothing."""
    agent = deck.agent
    row_steps = [step for step in plan.steps if not isinstance(step, Purge)]
    changes_memories = any(step.spec is MEMORIES for step in row_steps)
    if not (changes_memories or plan.needs_closed) or not agent.running_processes():
        return None
    if plan.needs_closed:
        return f"{agent.title} is running, and this would break {agent.component}. Close it first."
    return (
        f"{agent.title} is running. Until it restarts it may go on injecting these memories as "
        "they were, and may write them back. The open dashboard, or `memdeck reconcile`, then "
        "applies this change again."
    )

"""Applying a plan that a person has confirmed."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, RefusedError
from memdeck_core.journal import log, reading, row_versions
from memdeck_core.journal.effects import KEEPS_IMAGES, Effect
from memdeck_core.journal.log import Action, State
from memdeck_core.journal.plan import Change, Outcome, Plan, Report
from memdeck_core.journal.recovery import change_rows, recover, recover_replaced
from memdeck_core.journal.resolve import Resolver
from memdeck_core.journal.row_versions import Images
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import save_stamps
from memdeck_core.store.maintenance.upkeep import purge
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.spec import TableSpec


def apply(deck: Deck, plan: Plan, progress: Progress = no_progress) -> Outcome:
    """Journal the rows as they are, change them, and mark the action done."""
    check_allowed(deck, plan)
    plan = with_agent_notes(deck, plan)
    if plan.only_reads and plan.procedure:
        return Outcome(plan, None, plan.changes, (), plan.procedure(deck, progress), applied=True)
    if plan.kind == "reconcile":
        recover_replaced(deck, progress)
    if plan.is_empty and not reading.unfinished(deck):
        return Outcome(plan, None, ())
    if plan.beforehand:
        plan.beforehand(deck, progress)
    with deck.store.writing():
        if plan.mends:
            return _mend(deck, plan, progress)
        _require_undamaged(deck)
        finished = recover(deck, progress)
        if plan.undoes and any(a.undone for a in reading.history(deck) if a.id == plan.undoes):
            return Outcome(plan, None, (), plan.changes)
        resolver = Resolver(deck, plan)
        prepared = plan.prepare(deck, progress) if plan.prepare else ()
        resolved = resolver.resolve([*plan.steps, *prepared])
        made, left_alone = _divided(plan.changes, resolver.left_alone)
        if not (resolved or plan.procedure or plan.undoes):
            lines = [f"Finished action {a.id} ({a.summary})." for a in finished]
            return Outcome(plan, None, (), left_alone, Report(lines))
        if any(effect.table == MEMORIES.name for effect, _ in resolved):
            save_stamps(deck)  # Any commit can start a cleanup of the versions that hold them.
        action, report = _run(deck, plan, resolved, progress)
    return Outcome(plan, action.id, made, left_alone, report, applied=True)


def with_agent_notes(deck: Deck, plan: Plan) -> Plan:
    """Return the plan with the agent's warnings as its first notes, unless it has them already."""
    if any(map(deck.agent.is_warning, plan.notes)):
        return plan
    notes = deck.agent.notes_on_plan(plan)
    return replace(plan, notes=[*notes, *plan.notes]) if notes else plan


def check_allowed(deck: Deck, plan: Plan) -> None:
    """Raise if the plan would be refused, so that nobody is asked to confirm it in vain."""
    if not plan.only_reads:
        deck.agent.require(Capability.WRITE)
        deck.store.require_writable()
    if plan.needs_closed and not plan.is_empty and (found := deck.agent.running_processes()):
        raise RefusedError(
            f"OpenCode is running and may be using this store ({found[0]}), and {plan.kind} would "
            "break its plugin: reads would fail, and deleted memories could come back.",
            "Close OpenCode and try again. If that process does not use this store, name it in "
            "MEMDECK_IGNORE_PROCESSES.",
        )


def plugin_warning(deck: Deck, plan: Plan) -> str | None:
    """What a running plugin means for this change, if one is running."""
    touched = any(getattr(step, "spec", None) is MEMORIES for step in plan.steps)
    if not (touched or plan.needs_closed) or not deck.agent.running_processes():
        return None
    if plan.needs_closed:
        return "OpenCode is running, and this would break its plugin. Close it first."
    return (
        "OpenCode is running. Until it restarts it may go on injecting these memories as they "
        "were, and may write them back. The open dashboard, or `memdeck reconcile`, then applies "
        "this change again."
    )


def _divided(changes: Sequence[Change], left_alone: set[str]) -> tuple[Sequence[Change], ...]:
    """Those that will be made, and those that will not."""
    if not left_alone:
        return changes, []
    return tuple([c for c in changes if (c.id in left_alone) is side] for side in (False, True))


def _run(
    deck: Deck, plan: Plan, resolved: list[tuple[Effect, Images]], progress: Progress
) -> tuple[Action, Report]:
    action = log.begin(deck, plan, [effect for effect, _ in resolved])
    try:
        _save_images(deck, action, resolved)
        if change_rows(deck, action, resolved):
            purge(deck.store, progress)
        report = plan.procedure(deck, progress) if plan.procedure else Report()
        log.mark(deck, action, State.DONE)
    except MemdeckError:
        with suppress(MemdeckError):  # If this fails too, the next change settles it.
            recover(deck)
        raise
    return action, report


def _save_images(deck: Deck, action: Action, resolved: list[tuple[Effect, Images]]) -> None:
    by_table: dict[TableSpec, dict[int, Images]] = defaultdict(dict)
    for step, (effect, pictures) in enumerate(resolved):
        if effect.op in KEEPS_IMAGES:
            by_table[effect.spec][step] = pictures
    # The first step's go last: recovery takes them as proof that all the others are saved.
    for spec, pictures_by_step in reversed(by_table.items()):
        row_versions.save(deck, action.id, spec, pictures_by_step)


def _mend(deck: Deck, plan: Plan, progress: Progress) -> Outcome:
    report = plan.procedure(deck, progress) if plan.procedure else Report()
    recover(deck, progress)
    effects = [effect for effect, _ in Resolver(deck, plan).resolve(plan.steps)]
    action = log.begin(deck, plan, effects, State.DONE)
    return Outcome(plan, action.id, plan.changes, (), report, applied=True)


def _require_undamaged(deck: Deck) -> None:
    for spec in (MEMORIES, EVENTS, LOG):
        deck.store.snapshot(spec)
    deck.store.require_undamaged()

"""The kinds of work that a plan can do.

To add a kind, subclass `Operation`. If it changes what is stored, its `run` enters
`exclusive_access` and then calls `run_action`, as `Maintenance` does. That journals the action, so
that `history` lists it and a crash is recovered from. To make it undoable as well, describe its
work as steps: `steps` says what a new step needs.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import ClassVar

from memdeck_core.deck import Deck
from memdeck_core.errors import MemdeckError, RefusedError
from memdeck_core.journal import log, row_versions
from memdeck_core.journal.effects import OPS_WITH_VERSIONS, ResolvedStep
from memdeck_core.journal.log import Action, ActionState
from memdeck_core.journal.plan import Change, Operation, Outcome, Plan, Report, Reversal
from memdeck_core.journal.recovery import change_rows, recover
from memdeck_core.journal.resolving import StepResolver
from memdeck_core.journal.row_versions import RowVersions
from memdeck_core.journal.steps import Step
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_stamps
from memdeck_core.store.maintenance.upkeep import purge
from memdeck_core.store.memories import Memories
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.journal import LOG
from memdeck_core.store.tables.spec import TableSpec

Procedure = Callable[[Deck, Progress], Report]
"""A procedure does work that steps cannot express. If cut short, it must leave the store whole."""

Preparation = Callable[[Deck, Progress], Sequence[Step]]
"""A preparation runs under the lease before anything is journalled, and returns steps to take."""


@dataclass(frozen=True)
class RowChanges(Operation):
    """Changes to rows, which are journalled first and made whole or not at all."""

    steps: Sequence[Step] = ()
    basis: Memories | None = None
    """The view that was previewed. A memory that has changed since is left alone."""
    together: Sequence[Sequence[str]] = ()
    """Groups of memory ids. If one member has changed or gone, its whole group is left alone."""
    beforehand: Callable[[Deck, Progress], object] | None = None
    """Slow work that writes nothing. It runs before the lease is taken, so nobody waits for it."""
    prepare: Preparation | None = None
    """This gives further steps, which follow `steps`."""

    def has_work(self) -> bool:
        """Return whether there is any step."""
        return bool(self.steps)

    def known_steps(self) -> Sequence[Step]:
        """Return the steps, without those that `prepare` will add."""
        return self.steps

    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Change the rows that are still as previewed. An empty plan finishes what a crash left."""
        if plan.is_empty and not log.unfinished(deck):
            return Outcome(plan, None, ())
        if self.beforehand:
            self.beforehand(deck, progress)
        with exclusive_access(deck, progress) as recovered:
            if plan.undoes and is_undone(deck, plan.undoes):
                return Outcome(plan, None, (), left_alone=plan.changes)
            resolver = StepResolver(deck, self.basis, self.steps, self.together)
            prepared = self.prepare(deck, progress) if self.prepare else ()
            resolved = resolver.resolve([*self.steps, *prepared])
            made, left_alone = _split_changes(plan.changes, resolver.left_alone)
            if not resolved and not plan.undoes:
                lines = [f"Finished action {action.id} ({action.summary})." for action in recovered]
                return Outcome(plan, None, (), left_alone, Report(lines))
            action, report = run_action(deck, plan, resolved, progress)
        return Outcome(plan, action.id, made, left_alone, report, applied=True)


@dataclass(frozen=True)
class Erasure(Operation):
    """Changes to rows that leave no copy, followed by a check that the text is gone.

    The steps are worked out under the lease, so that no copy can be written in the meantime.
    """

    prepare: Preparation
    receipt: Procedure
    empties: str | None = None
    """A scope of which no trace is left. The journal keeps its id, so that it stays known."""

    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Take the steps that `prepare` returns, and write the receipt."""
        with exclusive_access(deck, progress):
            resolved = StepResolver(deck).resolve(self.prepare(deck, progress))
            action, report = run_action(deck, plan, resolved, progress, self.receipt, self.empties)
        return Outcome(plan, action.id, plan.changes, report=report, applied=True)


@dataclass(frozen=True)
class Maintenance(Operation):
    """Work on a sound store's files, indexes or vectors, which is logged but has no undo."""

    procedure: Procedure

    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Run the procedure as a journalled action."""
        with exclusive_access(deck, progress):
            action, report = run_action(deck, plan, [], progress, self.procedure)
        return Outcome(plan, action.id, plan.changes, report=report, applied=True)


@dataclass(frozen=True)
class Repair(Operation):
    """Work that may run on a damaged store, and may replace the journal itself."""

    procedure: Procedure
    steps: Sequence[Step] = ()
    """What the procedure does to rows. These steps are only recorded, and never taken."""

    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Run the procedure first, and log it once there is a journal to write to."""
        with deck.store.writing():
            report = self.procedure(deck, progress)
            recover(deck, progress)
            effects = [effect for effect, _ in StepResolver(deck).resolve(self.steps)]
            action = log.begin(deck, plan, effects, ActionState.DONE)
        return Outcome(plan, action.id, plan.changes, report=report, applied=True)


@dataclass(frozen=True)
class ReadOnly(Operation):
    """Work that leaves the store as it is, such as a backup, and so needs no lease or journal."""

    writes_to_store: ClassVar[bool] = False
    writes_to_journal: ClassVar[bool] = False

    procedure: Procedure

    def run(self, deck: Deck, plan: Plan, progress: Progress) -> Outcome:
        """Run the procedure."""
        report = self.procedure(deck, progress)
        return Outcome(plan, None, plan.changes, report=report, applied=True)


def join_plans(plans: Sequence[Plan], kind: str, title: str) -> Plan:
    """Return one plan that makes the changes of several, to be confirmed and undone together.

    No two of the plans may change the same row. A single plan keeps its own kind and title.
    """
    if len(plans) == 1:
        return plans[0]
    changes: list[Change] = []
    steps: list[Step] = []
    together: list[Sequence[str]] = []
    notes: list[str] = []
    basis = None
    for plan in plans:
        part = plan.operation or RowChanges()
        if (
            plan.reversal is not Reversal.UNDOABLE
            or not isinstance(part, RowChanges)
            or part.prepare
        ):
            raise RefusedError("A final change cannot be mixed with others.", "Make it on its own.")
        changes.extend(plan.changes)
        steps.extend(part.steps)
        together.extend(part.together)
        notes.extend(plan.notes)
        basis = basis or part.basis
    operation = RowChanges(steps, basis, together)
    return Plan(kind, title, changes, operation, notes=list(dict.fromkeys(notes)))


@contextmanager
def exclusive_access(deck: Deck, progress: Progress) -> Iterator[list[Action]]:
    """Hold the lease on a sound store, and yield the interrupted actions that were finished."""
    with deck.store.writing():
        for spec in (MEMORIES, EVENTS, LOG):
            deck.store.snapshot(spec)  # Opening a table is what reveals its damage.
        deck.store.require_undamaged()
        yield recover(deck, progress)


def run_action(
    deck: Deck,
    plan: Plan,
    resolved: Sequence[ResolvedStep],
    progress: Progress,
    procedure: Procedure | None = None,
    empties: str | None = None,
) -> tuple[Action, Report]:
    """Journal the intent, take the steps, run the procedure, and mark the action done.

    The caller must be inside `exclusive_access`.
    """
    effects = [effect for effect, _ in resolved]
    if any(effect.table == MEMORIES.name for effect in effects):
        save_stamps(deck)  # Any commit can start a cleanup of the versions that hold them.
    action = log.begin(deck, plan, effects, empties=empties)
    with settled_on_failure(deck):
        _save_row_versions(deck, action, resolved)
        needs_purge = change_rows(deck, action, resolved)
        if needs_purge:
            purge(deck.store, progress)
        report = procedure(deck, progress) if procedure else Report()
        log.mark(deck, action, ActionState.DONE)
    return action, report


@contextmanager
def settled_on_failure(deck: Deck) -> Iterator[None]:
    """If the block fails, finish or drop the action that it had begun."""
    try:
        yield
    except MemdeckError:
        with suppress(MemdeckError):  # If this fails too, the next change settles it.
            recover(deck)
        raise


def is_undone(deck: Deck, action_id: str) -> bool:
    """Return whether an action has been taken back."""
    return any(action.undone for action in log.history(deck) if action.id == action_id)


def _split_changes(
    changes: Sequence[Change], left_alone: Collection[str]
) -> tuple[Sequence[Change], Sequence[Change]]:
    """Return the changes that will be made, and those that will not."""
    if not left_alone:
        return changes, []
    made = [change for change in changes if change.id not in left_alone]
    skipped = [change for change in changes if change.id in left_alone]
    return made, skipped


def _save_row_versions(deck: Deck, action: Action, resolved: Sequence[ResolvedStep]) -> None:
    by_table: dict[TableSpec, dict[int, RowVersions]] = defaultdict(dict)
    for step_number, (effect, versions) in enumerate(resolved):
        if effect.op in OPS_WITH_VERSIONS:
            by_table[effect.spec][step_number] = versions
    # The first step's table goes last: recovery takes it as proof that all the others are saved.
    for spec, versions_by_step in reversed(by_table.items()):
        row_versions.save(deck, action.id, spec, versions_by_step)

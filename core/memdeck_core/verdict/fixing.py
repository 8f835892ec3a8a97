"""The list as the shell uses it: planning the fix of one item, and the doctor's examination."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from memdeck_core.adapter.checks import CheckReport, HealthLevel, Todo
from memdeck_core.deck import Deck, without_embedder
from memdeck_core.doctor.run import all_checks, check_todos, run_checks, store_opens
from memdeck_core.errors import NotFoundError, RefusedError
from memdeck_core.health.advice import command_for, ranked
from memdeck_core.journal.plan import Plan, shell_command
from memdeck_core.progress import Progress, no_progress
from memdeck_core.text.display import one_line
from memdeck_core.verdict.assessment import (
    CHECKS,
    LATE_CHECKS,
    TODO_PARTS,
    assess,
    stream_assessment,
)


@dataclass(frozen=True)
class Examination:
    """The outcome of each of the doctor's checks, and all the problems as one ranked list."""

    checks: list[CheckReport]
    todos: list[Todo]

    @property
    def problems(self) -> list[Todo]:
        """The to-dos that are warnings."""
        return [todo for todo in self.todos if todo.level is HealthLevel.WARNING]


def examine(
    deck: Deck, progress: Progress = no_progress, only: Collection[str] = ()
) -> Examination:
    """Run the doctor's checks, or the named ones. A whole run has all that `assess` would list."""
    checks = run_checks(deck, progress, only)
    found = list(check_todos(checks))
    if only or not store_opens(deck) or deck.store.damage():
        return Examination(checks, ranked(found))
    parts = [part for part in TODO_PARTS if part not in (CHECKS, LATE_CHECKS)]
    listed = assess(deck, progress=progress, parts=parts).todos
    return Examination(checks, ranked([*listed, *found]))


def plan_todo(
    deck: Deck,
    todo_id: str,
    scope: str | None = None,
    since: int | None = None,
    progress: Progress = no_progress,
) -> Plan:
    """Plan the fix of the item with this id. An id that names a scope needs no other."""
    todo = _find_todo(deck, todo_id.strip(), scope, since, progress)
    if todo.fix is None:
        raise RefusedError(
            f"memdeck cannot fix this by itself: {todo.title}.",
            f"{todo.action}: `{command_for(todo.link)}`.",
        )
    return replace(todo.fix(deck, progress), command=fix_command(todo))


def fix_command(todo: Todo) -> str:
    """Return the shell command that fixes a problem or, if none can, leads to it."""
    return shell_command("fix", todo.id) if todo.fix else command_for(todo.link)


def _find_todo(
    deck: Deck, todo_id: str, scope: str | None, since: int | None, progress: Progress
) -> Todo:
    """Return the item, reading no more parts than it takes to find it."""
    kind, _, subject = todo_id.partition("@")
    todos: list[Todo] = []
    if store_opens(deck):
        for assessment in stream_assessment(deck, scope or subject or None, since, progress):
            todos = assessment.todos
            for todo in todos:
                if todo_id in (todo.id, todo.kind):
                    return todo
    # What is left are the problems that only the doctor finds, such as damage within a file.
    names = [check.name for check in all_checks(deck) if check.is_live]
    with without_embedder():
        checks = run_checks(deck, progress, names)
    for todo in check_todos(checks):
        if todo.kind == kind:
            return todo
    fixable = ", ".join(todo.id for todo in todos if todo.fix) or "nothing"
    raise NotFoundError(
        f"There is no to-do '{one_line(todo_id, 60)}'. It may have been fixed already.",
        f"`memdeck health` lists them, and can fix: {fixable}.",
    )

"""Running the doctor's checks. None writes to the store, and none can stop the others."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from memdeck_core.adapter.checks import Check, CheckReport, CheckResult, Todo
from memdeck_core.deck import Deck
from memdeck_core.doctor.checks import COMMON_CHECKS
from memdeck_core.errors import BadInputError, CancelledError, MemdeckError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.location import LANCE_ERRORS, describe_error
from memdeck_core.text.display import one_line

READ_ERRORS = (MemdeckError, *LANCE_ERRORS)


def all_checks(deck: Deck) -> list[Check]:
    """Return the common checks and the agent's own, in the order in which they run."""
    return sorted((*COMMON_CHECKS, *deck.agent.checks()), key=lambda check: check.order)


def run_checks(
    deck: Deck, progress: Progress = no_progress, only: Collection[str] = ()
) -> list[CheckReport]:
    """Run every check, or only the named ones.

    This works on a missing or damaged store too: whatever cannot be checked says so.
    """
    checks = _choose(all_checks(deck), only)
    can_open = store_opens(deck)
    reports = []
    for done, check in enumerate(checks):
        progress(f"Checking {check.title.lower()}", done, len(checks))
        if check.needs and check.needs not in deck.agent.capabilities:
            result = CheckResult.unchecked(deck.agent.not_available(check.needs.value))
        elif check.needs_store and not can_open:
            result = CheckResult.unchecked("The store does not open.")
        else:
            result = _run_safely(check, deck, progress)
        reports.append(CheckReport(check.name, check.title, result))
    return reports


def check_todos(reports: Iterable[CheckReport]) -> Iterator[Todo]:
    """Yield the checks' problems as items of the list. Problems with one id become one item."""
    for report in reports:
        by_id = defaultdict(list)
        for problem in sorted(report.result.problems, key=lambda problem: problem.rank):
            if problem.level.needs_attention:
                named = replace(problem, kind=problem.kind or report.name)
                by_id[named.id].append(named)
        for first, *others in by_id.values():
            also = [str(other) for other in others]
            yield replace(first, evidence=(*first.evidence, *also))


def _choose(checks: list[Check], names: Collection[str]) -> list[Check]:
    known = [check.name for check in checks]
    unknown = set(names).difference(known)
    if unknown:
        raise BadInputError(
            f"There is no check called '{one_line(min(unknown), 40)}'.",
            f"There are: {', '.join(known)}.",
        )
    return [check for check in checks if not names or check.name in names]


def store_opens(deck: Deck) -> bool:
    """Return whether there is a store, and its memories can be read."""
    try:
        deck.store.check()
    except MemdeckError:
        return False
    return True


def describe_failure(error: Exception) -> Todo:
    """Return one of `READ_ERRORS` as a problem. A cancellation is none, and is raised again."""
    if isinstance(error, CancelledError):
        raise error
    if isinstance(error, MemdeckError):
        return Todo(error.cause, error.remedy)
    if isinstance(error, OSError):
        cause = f"Could not read {error.filename or 'a file'}: {error.strerror or error}."
        return Todo(cause, "Check that it exists and that you may read it.")
    cause = f"The check could not read the store: {describe_error(error)}."
    return Todo(cause, "Check that it can be reached, then try again.")


def _run_safely(check: Check, deck: Deck, progress: Progress) -> CheckResult:
    """Run one check. If it fails, the failure is the problem that it found."""
    try:
        return check.run(deck, progress)
    except READ_ERRORS as error:
        return CheckResult.of(describe_failure(error))

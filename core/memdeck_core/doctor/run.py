"""Running the checks. None writes to the store, and none can stop the others."""

from collections.abc import Collection

from memdeck_core.adapter.checks import Check, CheckReport, Result, Status
from memdeck_core.deck import Deck
from memdeck_core.doctor.checks import CHECKS
from memdeck_core.errors import BadInputError, CancelledError, MemdeckError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store.location import LANCE_ERRORS, describe_error
from memdeck_core.text.display import one_line


def examinations(deck: Deck) -> list[Check]:
    """Return the common checks and the agent's own, in the order in which they run."""
    return sorted((*CHECKS, *deck.agent.checks()), key=lambda check: check.place)


def run_checks(
    deck: Deck, progress: Progress = no_progress, only: Collection[str] = ()
) -> list[CheckReport]:
    """It works on a missing or damaged store: what cannot be checked says so."""
    chosen = examinations(deck)
    if unknown := set(only) - {examination.name for examination in chosen}:
        raise BadInputError(
            f"There is no check called '{one_line(min(unknown), 40)}'.",
            f"There are: {', '.join(examination.name for examination in chosen)}.",
        )
    chosen = [examination for examination in chosen if not only or examination.name in only]
    opens, found = _opens(deck), []
    for done, examination in enumerate(chosen):
        progress(f"Checking {examination.title.lower()}", done, len(chosen))
        if examination.needs_store and not opens:
            result = Result(Status.UNCHECKED, "The store does not open.")
        else:
            result = _run(examination, deck, progress)
        found.append(CheckReport(examination.name, examination.title, result))
    return found


def _opens(deck: Deck) -> bool:
    try:
        deck.store.check()
    except MemdeckError:
        return False
    return True


def _run(examination: Check, deck: Deck, progress: Progress) -> Result:
    try:
        return examination.run(deck, progress)
    except CancelledError:
        raise
    except MemdeckError as error:
        return Result(Status.PROBLEM, error.cause, error.remedy)
    except OSError as error:
        cause = f"Could not read {error.filename or 'a file'}: {error.strerror or error}."
        return Result(Status.PROBLEM, cause, "Check that it exists and that you may read it.")
    except LANCE_ERRORS as error:
        cause = f"The check could not read the store: {describe_error(error)}."
        return Result(Status.PROBLEM, cause, "Check that it can be reached, then try again.")

"""Running one of the doctor's checks."""

from memdeck_core.doctor import run_checks


def run_check(deck, name):
    """Return the result of the check of that name."""
    [check] = run_checks(deck, only=[name])
    return check.result

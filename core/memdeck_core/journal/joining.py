"""Several plans as one, to be confirmed, applied and undone together."""

from collections.abc import Sequence

from memdeck_core.errors import RefusedError
from memdeck_core.journal.plan import Plan, Reversal


def joined(plans: Sequence[Plan], kind: str, title: str) -> Plan:
    """No two of the plans may change the same row. A single plan keeps its own kind and title."""
    if len(plans) == 1:
        return plans[0]
    if any(p.reversal is not Reversal.UNDOABLE or p.prepare or p.procedure for p in plans):
        raise RefusedError("A final change cannot be mixed with others.", "Make it on its own.")
    return Plan(
        kind=kind,
        title=title,
        changes=[change for plan in plans for change in plan.changes],
        steps=[step for plan in plans for step in plan.steps],
        basis=next((plan.basis for plan in plans if plan.basis), None),
        together=[group for plan in plans for group in plan.together],
        notes=list(dict.fromkeys(note for plan in plans for note in plan.notes)),
    )

"""The first rollback criterion: injected memory overrides what the user wants."""

import pyarrow.compute as pc

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.agents.opencode.checks.rollback import ROLL_BACK
from memdeck_core.audit.model import Label
from memdeck_core.audit.rates import pooled_rates
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.text.display import counted, one_line
from memdeck_core.text.injection import injection_signs

_DAYS = 30
_TOLERATED = 0.1
"""The share of injected memories that may mislead."""
_CURE = "Correct or disable those memories (`memdeck findings`, and the audit's misleading ones)."


def _run(deck: Deck, progress: Progress) -> Result:
    since = deck.now() - _DAYS * DAY
    rate = pooled_rates(deck, since=since)[Label.MISLEADING]
    active = deck.memories().within()
    recalled = active.filter(pc.greater(active["lastRecalled"], float(max(since, 0))))
    rows = recalled.select(["id", "text"]).to_pylist()
    ordering = [row["id"] for row in rows if injection_signs(row["text"])]
    audited = f"{rate} of {counted(rate.n, 'audited memory')} from the last {_DAYS} days misled"
    if rate.value is None:
        status, detail = Status.UNCHECKED, f"Unknown: no turn of the last {_DAYS} days is audited."
    elif rate.low > _TOLERATED:
        status, detail = Status.PROBLEM, f"Met: {audited}, surely over {_TOLERATED:.0%}."
    elif rate.high <= _TOLERATED:
        status, detail = Status.OK, f"Not met: {audited}."
    else:
        status = Status.ADVICE if rate.value > _TOLERATED else Status.UNCHECKED
        detail = f"Undecided: {audited}, which may be over or under {_TOLERATED:.0%}."
    remedies = [] if status is Status.OK else ["Label more turns: `memdeck audit start`."]
    if status is Status.PROBLEM:
        remedies = [_CURE, ROLL_BACK]
    if ordering:
        ids = ", ".join(one_line(id_, 36) for id_ in ordering[:5])
        detail += f"\nRecalled, and giving the model orders or hiding text: {ids}."
        if status is not Status.PROBLEM:
            status, remedies = Status.ADVICE, [*remedies, _CURE]
    data = {"misleading": rate.to_json(), "ordering": ordering}
    return Result(status, detail, "\n".join(remedies), data)


INTENT = Check("rollback-intent", "Rollback: memory overrides the user", 210, _run)

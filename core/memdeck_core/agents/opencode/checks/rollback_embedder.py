"""The third rollback criterion: an unstable embedder makes the hooks fail again and again."""

import pyarrow.compute as pc

from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.agents.opencode.checks.rollback import ROLL_BACK
from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.store.events import CAPTURE
from memdeck_core.text.display import counted

_DAYS = 14
_REPEATEDLY, _TOLERATED = 3, 0.1


def _run(deck: Deck, progress: Progress) -> Result:
    events = deck.events().within(kind=CAPTURE, since=deck.now() - _DAYS * DAY)
    # A failure logs a second skip too, as empty-embedding.
    failed = events.filter(pc.equal(events["skipReason"], "embedding-unavailable")).num_rows
    tried = failed + events.filter(pc.equal(events["outcome"], "stored")).num_rows
    if not tried:
        return Result(Status.UNCHECKED, f"Unknown: nothing was embedded in the last {_DAYS} days.")
    found = f"the embedder failed in {failed:,} of {counted(tried, 'capture')} in {_DAYS} days."
    data = {"failed": failed, "tried": tried}
    if failed >= _REPEATEDLY and failed > _TOLERATED * tried:
        remedy = f"Keep the embedder running, and raise embedding.timeoutMs. {ROLL_BACK}"
        return Result(Status.PROBLEM, f"Met: {found}", remedy, data)
    return Result(Status.OK, f"Not met: {found}", data=data)


UNSTABLE = Check("rollback-embedder", "Rollback: unstable embedder", 230, _run)

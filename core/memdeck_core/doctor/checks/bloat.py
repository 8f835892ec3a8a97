"""Whether the store takes far more disk than its rows need. The plugin never compacts."""

from memdeck_core.actions.maintenance import plan_compact
from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.store.maintenance.layout import layouts
from memdeck_core.text.display import counted, format_bytes

_WORTH_MENTIONING, _TOO_MUCH = 5_000_000, 50_000_000
_TOO_MANY_FRAGMENTS = 1000
"""Each commit's manifest lists them all, so from here history grows by about 100 kB a commit."""


def _run(deck: Deck, progress: Progress) -> Result:
    tables = layouts(deck.store.location)
    size, spare = sum(t.size for t in tables), sum(t.reclaimable for t in tables)
    fragments = max((table.fragments for table in tables), default=0)
    detail = (
        f"The store takes {format_bytes(size)} for "
        f"{counted(deck.memories().table.num_rows, 'memory')}, of which {format_bytes(spare)} can "
        f"be reclaimed ({counted(sum(t.versions for t in tables), 'version')}, "
        f"{counted(sum(t.fragments for t in tables), 'fragment')})."
    )
    data = {"bytes": size, "reclaimable": spare}
    waste = spare if spare > size / 2 else 0
    if waste >= _TOO_MUCH or fragments >= _TOO_MANY_FRAGMENTS:
        status, detail = Status.PROBLEM, f"Bloated. {detail}"
    elif waste >= _WORTH_MENTIONING:
        status = Status.ADVICE
    else:
        return Result(Status.OK, detail, data=data)
    remedy = "Close OpenCode and run `memdeck compact`. It saves the evidence for audits first."
    return Result(status, detail, remedy, data, fix=lambda deck, _: plan_compact(deck))


BLOAT = Check("bloat", "Disk use", 90, _run)

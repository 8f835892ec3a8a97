"""The fourth rollback criterion: building the indexes keeps failing."""

import pyarrow.compute as pc

from memdeck_core.actions.maintenance import plan_reindex
from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.agents.opencode.checks.rollback import ROLL_BACK
from memdeck_core.clock import HOUR
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.recalls.timeline import timeline
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.tables.common import MEMORIES

_FEWEST_ROWS = 256
_EXPECTED = {"vector", "text"}
_RESTARTS = 3
_A_BREAK = 8 * HOUR
"""No event marks a start of OpenCode, so one is assumed after a break this long."""
_REINDEX = (
    "Run `memdeck reindex`: the plugin leaves its indexes alone. Its search uses none either way."
)


def _run(deck: Deck, progress: Progress) -> Result:
    rows = deck.memories().rows
    if rows.num_rows < _FEWEST_ROWS:
        detail = f"Not met: the plugin builds no index under {_FEWEST_ROWS} rows, and needs none."
        return Result(Status.OK, detail)
    indexes = table_layout(deck.store.location, deck.store.table(MEMORIES).name).indexes
    if {index.name for index in indexes} >= _EXPECTED:
        return Result(Status.OK, "Not met: both indexes exist, under the names the plugin expects.")
    lacking = " or ".join(sorted(_EXPECTED - {c for index in indexes for c in index.columns}))
    grown = rows["timestamp"].take(pc.sort_indices(rows["timestamp"]))[_FEWEST_ROWS - 1].as_py()
    times = timeline(deck).times
    starts = int(((times[1:] - times[:-1] > _A_BREAK) & (times[1:] > grown)).sum())
    if not lacking:
        detail = "Not met: both indexes were built, but the plugin builds them anew at every start."
    elif starts < _RESTARTS:
        detail = (
            f"Undecided: there is no {lacking} index yet. The plugin builds one when it starts."
        )
    else:
        detail = (
            f"Undecided: there is no {lacking} index after about {starts} starts with enough "
            'rows. It is met if OpenCode keeps printing "index creation failed".'
        )
    remedy = f"{_REINDEX} {ROLL_BACK}" if lacking and starts >= _RESTARTS else _REINDEX
    return Result(Status.ADVICE, detail, remedy, fix=lambda deck, _: plan_reindex(deck))


INDEXES = Check("rollback-indexes", "Rollback: index creation fails", 240, _run)

"""Whether a large store has the indexes that memdeck's own search would use."""

from memdeck_core.actions.maintenance import plan_reindex
from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.config.sections import Indexing
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.store.indexes import Indexes

_MOST_UNCOVERED = 0.1


def _run(deck: Deck, progress: Progress) -> Result:
    snapshot, large = deck.memories().snapshot, deck.settings.own(Indexing).from_rows
    if (rows := snapshot.count()) < large:
        return Result(Status.OK, f"Under {large:,} rows, memdeck's search is exact and needs none.")
    if not (indexes := snapshot.derive(Indexes)).usable:
        detail = (
            f"There are {rows:,} rows and no indexes that memdeck can use, so a search of them "
            "all reads every text and vector."
        )
    elif (late := int((~indexes.covered).sum())) > rows * _MOST_UNCOVERED:
        detail = (
            f"{late:,} of {rows:,} rows are newer than the indexes, and are searched in memory."
        )
    else:
        return Result(Status.OK, f"They cover {rows - late:,} of {rows:,} rows.")
    remedy = "Run `memdeck reindex`."
    return Result(Status.ADVICE, detail, remedy, fix=lambda deck, _: plan_reindex(deck))


SEARCH_INDEXES = Check("search-indexes", "Indexes for a large store", 105, _run)

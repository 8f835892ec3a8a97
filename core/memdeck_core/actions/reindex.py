"""Building the memories table's indexes, for the plugin and for searching a large store."""

from memdeck_core.actions.compact import size_report
from memdeck_core.config.sections import Indexing
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import Maintenance
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_stamps
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.maintenance.layout import store_size
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted


def plan_reindex(deck: Deck) -> Plan:
    table = deck.store.table(MEMORIES)
    if not (rows := table.snapshot().count()):
        return Plan("reindex", "Index the memories", notes=["There are no memories to index."])

    def procedure(deck: Deck, progress: Progress) -> Report:
        before = store_size(table.location)
        progress("Building the indexes", 0, 0)
        save_stamps(deck)
        upkeep.index_memories(table)
        return size_report(before, store_size(table.location))

    return Plan(
        kind="reindex",
        title=f"Index {counted(rows, 'row')}",
        changes=[Change(name, "index", f"the {name} column") for name in ("vector", "text")],
        notes=[
            "With indexes of these names, the plugin stops rebuilding its own at every start.",
            f"memdeck's search uses them from {deck.settings.own(Indexing).from_rows:,} rows up.",
        ],
        command=shell_command("reindex"),
        reversal=Reversal.HOUSEKEEPING,
        operation=Maintenance(procedure),
    )

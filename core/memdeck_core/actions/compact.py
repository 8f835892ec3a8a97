"""Winning back disk space and speed. The plugin writes a file for each row and never tidies up."""

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.journal.operations import Maintenance
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_recalls, save_stamps
from memdeck_core.store.maintenance.layout import store_size, table_layout
from memdeck_core.store.maintenance.upkeep import compact, remove_old_versions
from memdeck_core.store.store import tables_of_all_users
from memdeck_core.text.display import counted, format_bytes


def plan_compact(deck: Deck, keep_history: bool = False) -> Plan:
    """With `keep_history` it frees no space, but is safe beside a running plugin."""
    deck.agent.require(Capability.COMPACT)
    location = deck.store.location
    layouts = [table_layout(location, table.name) for table in tables_of_all_users(deck.store)]

    def procedure(deck: Deck, progress: Progress) -> Report:
        before = store_size(location)
        if keep_history:
            save_stamps(deck)
        else:
            save_recalls(deck, progress)
        tables = [table for table in tables_of_all_users(deck.store) if table.snapshot().exists]
        for done, table in enumerate(tables):
            progress(f"Compacting {table.name}", done, len(tables))
            compact(table)
            if not keep_history:
                remove_old_versions(table)
        return size_report(before, store_size(location))

    freed = format_bytes(sum(layout.reclaimable for layout in layouts))
    return Plan(
        kind="compact",
        title=f"Compact {counted(len(layouts), 'table')}",
        changes=[
            Change(
                layout.name,
                "compact",
                f"{format_bytes(layout.size)}, {counted(layout.fragments, 'fragment')}, "
                f"{counted(layout.versions, 'version')}",
            )
            for layout in layouts
        ],
        notes=[
            "Old versions stay, so reads get faster but no space is freed."
            if keep_history
            else f"Removing old versions frees about {freed}. Past recalls are rebuilt and saved "
            "first, and other actions can still be undone."
        ],
        command=shell_command("compact", *(["--keep-history"] if keep_history else [])),
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=not keep_history,
        operation=Maintenance(procedure),
    )


def size_report(before: int, after: int) -> Report:
    difference = f"{format_bytes(abs(before - after))} {'won' if after <= before else 'more'}"
    return Report(
        [f"The store took {format_bytes(before)} and takes {format_bytes(after)}: {difference}."],
        {"bytes_before": before, "bytes_after": after},
    )

"""Setting how long the memories table keeps old versions, from which audits rebuild recalls."""

from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.operations import Maintenance
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.progress import Progress
from memdeck_core.recalls.recalls import save_recalls
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.maintenance.layout import table_layout
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted, format_bytes

MOST_DAYS = 3650


def plan_history_length(deck: Deck, days: int) -> Plan:
    if not 1 <= days <= MOST_DAYS:
        raise BadInputError(f"History cannot last {days} days.", f"Give 1 to {MOST_DAYS}.")
    table = deck.store.table(MEMORIES)
    history = table_layout(table.location, table.name).history
    at_present = history.keep_days if history else None
    title = f"Keep {counted(days, 'day')} of history"
    if days == at_present:
        return Plan("keep-history", title, notes=["That is the present setting."])
    shortens = at_present is None or days < at_present

    def procedure(deck: Deck, progress: Progress) -> Report:
        if shortens:
            save_recalls(deck, progress)
        upkeep.keep_history(table, days)
        return Report(data={"days": days})

    daily = history.bytes_a_day if history else None
    cost = (
        f"At the rate so far it will take about {format_bytes(daily * days)} of disk."
        if daily
        else "There is too little history yet to tell what it will cost in disk."
    )
    was = "for ever" if at_present is None else f"{at_present:g} days"
    return Plan(
        kind="keep-history",
        title=title,
        changes=[Change(table.name, "configure", f"old versions: {was}, and now {days} days")],
        notes=[cost, "Versions that are already gone do not come back."],
        command=shell_command("keep-history", str(days)),
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=shortens,
        operation=Maintenance(procedure),
    )

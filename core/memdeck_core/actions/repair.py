"""Making a damaged store writable again."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

from memdeck_core.clock import to_datetime
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal.operations import Repair
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.progress import Progress, no_progress
from memdeck_core.store import store
from memdeck_core.store.location import writing
from memdeck_core.store.maintenance.repair import SET_ASIDE, Diagnosis, diagnose, repair_tables
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.text.display import counted


def plan_repair(deck: Deck, progress: Progress = no_progress) -> Plan:
    folder = deck.store.location.require_folder("Repair")
    tables, found = store.tables_of_all_users(deck.store), []
    for done, table in enumerate(tables):
        progress(f"Checking {table.name}", done, len(tables))
        if diagnosis := diagnose(table):
            found.append(diagnosis)
    if not found:
        return Plan("repair", "Repair the store", notes=["Every manifest and data file reads."])
    if any(d.table.spec is MEMORIES and d.last_good is None for d in found):
        raise StoreError(
            "No version of the memories table can be read, so there is nothing to go back to.",
            "Bring it back from a backup with `memdeck restore`.",
        )

    def procedure(deck: Deck, progress: Progress) -> Report:
        with writing("the repair"):
            (folder / SET_ASIDE).mkdir(exist_ok=True)
            stamp = f"{to_datetime(deck.now()):%Y%m%d-%H%M%S}-"
            aside = Path(tempfile.mkdtemp(prefix=stamp, dir=folder / SET_ASIDE))
            # Diagnosed again, since another memdeck may have been first.
            repair_tables([now for planned in found if (now := diagnose(planned.table))], aside)
        return Report([f"What was taken out is in {aside}."], {"set_aside": str(aside)})

    lost = sum(rows for diagnosis in found for rows in diagnosis.fragments.values())
    notes = [f"Every file that is taken out is kept, under {folder / SET_ASIDE}."]
    if lost:
        notes.append(f"Only a backup can bring back the {counted(lost, 'row')} in lost files.")
    return Plan(
        kind="repair",
        title=f"Repair {counted(len(found), 'table')}",
        changes=[change for diagnosis in found for change in _changes(diagnosis)],
        notes=notes,
        command=shell_command("repair"),
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=True,
        operation=Repair(procedure),
    )


def _changes(diagnosis: Diagnosis) -> Iterator[Change]:
    name = diagnosis.table.name
    if diagnosis.last_good is None:
        yield Change(name, "set-aside", "the whole table, of which no version can be read")
        return
    for manifest in diagnosis.manifests:
        yield Change(name, "set-aside", f"the unreadable manifest {manifest}")
    for fragment, rows in diagnosis.fragments.items():
        yield Change(name, "drop", f"the unreadable fragment {fragment} ({counted(rows, 'row')})")
    if diagnosis.stranded is not None and (rows := diagnosis.stranded.num_rows):
        yield Change(name, "recover", f"{counted(rows, 'row')} that the lost commits wrote")

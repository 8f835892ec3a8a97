"""Plans that keep a store small, fast and sound, and that change no memory."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow.compute as pc

from memdeck_core.adapter.agent import Capability
from memdeck_core.clock import DAY, format_time, to_datetime
from memdeck_core.config.sections import Indexing
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, StoreError
from memdeck_core.journal.operations import Maintenance, Repair, RowChanges
from memdeck_core.journal.plan import Change, Plan, Report, Reversal, shell_command
from memdeck_core.journal.steps import Erase, Insert, Remove, Step, Update
from memdeck_core.progress import Progress, no_progress
from memdeck_core.recalls.recalls import save_recalls, save_stamps
from memdeck_core.scopes.catalog import scope_name
from memdeck_core.search.ranker import Ranker, applied_ranker
from memdeck_core.store.archive import check_archive_path, write_archive
from memdeck_core.store.indexes import index_memories
from memdeck_core.store.location import writing
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.maintenance.layout import store_size, table_layout
from memdeck_core.store.maintenance.repair import SET_ASIDE, Diagnosis, diagnose, repair_tables
from memdeck_core.store.store import tables_of_all_users
from memdeck_core.store.table import Table
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import APPLIED, RANKERS
from memdeck_core.text.display import counted, format_bytes
from memdeck_core.text.jsontext import compact

MOST_HISTORY_DAYS = 3650


# Disk space


def plan_compact(deck: Deck, keep_history: bool = False) -> Plan:
    """Plan to join each table's small files, of which an agent may write one for each row.

    Old versions are removed too, unless `keep_history` is set. Then no space is freed, but it is
    safe beside a running agent.
    """
    deck.agent.require(Capability.COMPACT)
    location = deck.store.location

    def compact_tables(deck: Deck, progress: Progress) -> Report:
        size_before = store_size(location)
        if keep_history:
            save_stamps(deck)
        else:
            save_recalls(deck, progress)
        tables = [table for table in tables_of_all_users(deck.store) if table.snapshot().exists]
        for done, table in enumerate(tables):
            progress(f"Compacting {table.name}", done, len(tables))
            upkeep.compact(table)
            if not keep_history:
                upkeep.remove_old_versions(table)
        return _size_report(size_before, store_size(location))

    layouts = [table_layout(location, table.name) for table in tables_of_all_users(deck.store)]
    changes = []
    for layout in layouts:
        fragments = counted(layout.fragments, "fragment")
        versions = counted(layout.versions, "version")
        summary = f"{format_bytes(layout.size)}, {fragments}, {versions}"
        changes.append(Change(layout.name, "compact", summary))
    if keep_history:
        command = shell_command("compact", "--keep-history")
        note = "Old versions stay, so reads get faster but no space is freed."
    else:
        command = shell_command("compact")
        freed = format_bytes(sum(layout.reclaimable for layout in layouts))
        note = (
            f"Removing old versions frees about {freed}. Past recalls are rebuilt and saved "
            "first, and other actions can still be undone."
        )
    return Plan(
        kind="compact",
        title=f"Compact {counted(len(layouts), 'table')}",
        changes=changes,
        operation=Maintenance(compact_tables),
        notes=[note],
        command=command,
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=not keep_history,
    )


def plan_history_length(deck: Deck, days: int) -> Plan:
    """Plan to set how long old versions are kept. Past recalls are rebuilt from them."""
    deck.agent.require(Capability.COMPACT)
    if not 1 <= days <= MOST_HISTORY_DAYS:
        raise BadInputError(f"History cannot last {days} days.", f"Give 1 to {MOST_HISTORY_DAYS}.")
    table = deck.store.table(MEMORIES)
    history = table_layout(table.location, table.name).history
    present_days = history.keep_days if history else None
    title = f"Keep {counted(days, 'day')} of history"
    if days == present_days:
        return Plan("keep-history", title, notes=["That is the present setting."])
    is_shorter = present_days is None or days < present_days

    def set_length(deck: Deck, progress: Progress) -> Report:
        if is_shorter:
            save_recalls(deck, progress)
        upkeep.keep_history(table, days)
        return Report(data={"days": days})

    if history and history.bytes_a_day:
        size = format_bytes(history.bytes_a_day * days)
        cost = f"At the rate so far it will take about {size} of disk."
    else:
        cost = "There is too little history yet to tell what it will cost in disk."
    present = "for ever" if present_days is None else f"{present_days:g} days"
    return Plan(
        kind="keep-history",
        title=title,
        changes=[Change(table.name, "configure", f"old versions: {present}, and now {days} days")],
        operation=Maintenance(set_length),
        notes=[cost, "Versions that are already gone do not come back."],
        command=shell_command("keep-history", str(days)),
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=is_shorter,
    )


def plan_retention(deck: Deck, scope: str, days: int, archive: Path) -> Plan:
    """Plan to move a scope's events older than `days` out of the store, into an archive."""
    if days < 1:
        raise BadInputError("Events must be kept for at least a day.", "Give 1 or more days.")
    cutoff = max(0, deck.now() - days * DAY)
    rows = deck.events().within([scope])
    rows = rows.filter(pc.less(rows["timestamp"], float(cutoff)))
    ids = rows["id"].to_pylist()
    name = scope_name(deck, scope)
    title = f"Archive {counted(len(ids), 'event')} of {name} from before {format_time(cutoff)}"
    if not ids:
        return Plan("expire", title)
    check_archive_path(archive, deck.store.location)

    def archive_events(deck: Deck, progress: Progress) -> list[Step]:
        write_archive(archive, {EVENTS: deck.store.snapshot(EVENTS).select("id", ids)})
        return [Erase(EVENTS, ids)]

    options = ["--older-than", str(days), "--archive", str(archive)]
    return Plan(
        kind="expire",
        title=title,
        changes=[
            Change(row["id"], "archive", f"{format_time(row['timestamp'])} {row['type']}")
            for row in rows.select(["id", "timestamp", "type"]).to_pylist()
        ],
        operation=RowChanges(prepare=archive_events),
        notes=[
            f"They go to {archive}, in plain text, and `memdeck import` brings them back.",
            "Metrics and audits will no longer cover them. `memdeck compact` frees their space.",
        ],
        command=shell_command("expire", scope, *options),
        data={"archive": str(archive)},
        reversal=Reversal.FINAL,
    )


def _size_report(before: int, after: int) -> Report:
    direction = "won" if after <= before else "more"
    difference = f"{format_bytes(abs(before - after))} {direction}"
    return Report(
        [f"The store took {format_bytes(before)} and takes {format_bytes(after)}: {difference}."],
        {"bytes_before": before, "bytes_after": after},
    )


# Search


def plan_reindex(deck: Deck) -> Plan:
    """Plan to build the memories table's indexes, for the agent and for searching a large store."""
    deck.agent.require(Capability.COMPACT)
    table = deck.store.table(MEMORIES)
    row_count = table.snapshot().count()
    if not row_count:
        return Plan("reindex", "Index the memories", notes=["There are no memories to index."])

    def build_indexes(deck: Deck, progress: Progress) -> Report:
        size_before = store_size(table.location)
        progress("Building the indexes", 0, 0)
        save_stamps(deck)
        index_memories(table)
        return _size_report(size_before, store_size(table.location))

    return Plan(
        kind="reindex",
        title=f"Index {counted(row_count, 'row')}",
        changes=[Change(name, "index", f"the {name} column") for name in ("vector", "text")],
        operation=Maintenance(build_indexes),
        notes=[
            f"With indexes of these names, {deck.agent.component} stops rebuilding its own at "
            "every start.",
            f"memdeck's search uses them from {deck.settings.own(Indexing).from_rows:,} rows up.",
        ],
        command=shell_command("reindex"),
        reversal=Reversal.HOUSEKEEPING,
    )


def plan_use_ranker(deck: Deck, ranker: Ranker, reference: str) -> Plan:
    """Plan to put a ranker, tuned or not, into effect. `reference` is how it was named."""
    title = f"Use the ranker {ranker.name}"
    present = applied_ranker(deck)
    if ranker == present:
        return Plan("tune-apply", title, notes=["It is already in effect."])
    values = {"rankerJson": compact(ranker.to_json())}
    step: Step
    if not deck.store.snapshot(RANKERS).count():
        step = Insert(RANKERS, [{"id": APPLIED, **values}])
    elif ranker == Ranker():
        step = Remove(RANKERS, [APPLIED])
    else:
        step = Update(RANKERS, {APPLIED: values})
    return Plan(
        kind="tune-apply",
        title=title,
        changes=[Change(ranker.name, "use", f"in place of {present.name}")],
        operation=RowChanges([step]),
        notes=[
            "It orders memdeck's searches and recalls in every scope, and not "
            f"{deck.agent.component}'s."
        ],
        command=shell_command("tune-apply", reference),
    )


# Damage


def plan_repair(deck: Deck, progress: Progress = no_progress) -> Plan:
    """Plan to make a damaged store writable again, by setting aside the files that do not read."""
    set_aside = deck.store.location.require_folder("Repair") / SET_ASIDE
    diagnoses = _diagnose_all(tables_of_all_users(deck.store), progress)
    if not diagnoses and deck.store.has_external_memories:
        note = deck.agent.not_available("Repairing the agent's own files")
        return Plan("repair", "Repair memdeck's own tables", notes=[note])
    if not diagnoses:
        return Plan("repair", "Repair the store", notes=["Every manifest and data file reads."])
    if any(each.table.spec is MEMORIES and each.last_good is None for each in diagnoses):
        raise StoreError(
            "No version of the memories table can be read, so there is nothing to go back to.",
            "Bring it back from a backup with `memdeck restore`.",
        )

    def repair(deck: Deck, progress: Progress) -> Report:
        with writing("the repair"):
            set_aside.mkdir(exist_ok=True)
            stamp = f"{to_datetime(deck.now()):%Y%m%d-%H%M%S}-"
            folder = Path(tempfile.mkdtemp(prefix=stamp, dir=set_aside))
            # Diagnose again, since another memdeck may have been first.
            tables = [diagnosis.table for diagnosis in diagnoses]
            repair_tables(_diagnose_all(tables, no_progress), folder)
        return Report([f"What was taken out is in {folder}."], {"set_aside": str(folder)})

    notes = [f"Every file that is taken out is kept, under {set_aside}."]
    lost_count = sum(sum(diagnosis.fragments.values()) for diagnosis in diagnoses)
    if lost_count:
        notes.append(
            f"Only a backup can bring back the {counted(lost_count, 'row')} in lost files."
        )
    return Plan(
        kind="repair",
        title=f"Repair {counted(len(diagnoses), 'table')}",
        changes=[change for diagnosis in diagnoses for change in _repair_changes(diagnosis)],
        operation=Repair(repair),
        notes=notes,
        command=shell_command("repair"),
        reversal=Reversal.HOUSEKEEPING,
        needs_closed=True,
    )


def _diagnose_all(tables: list[Table], progress: Progress) -> list[Diagnosis]:
    """Return the diagnosis of each table that is damaged."""
    diagnoses = []
    for done, table in enumerate(tables):
        progress(f"Checking {table.name}", done, len(tables))
        diagnosis = diagnose(table)
        if diagnosis:
            diagnoses.append(diagnosis)
    return diagnoses


def _repair_changes(diagnosis: Diagnosis) -> Iterator[Change]:
    name = diagnosis.table.name
    if diagnosis.last_good is None:
        yield Change(name, "set-aside", "the whole table, of which no version can be read")
        return
    for manifest in diagnosis.manifests:
        yield Change(name, "set-aside", f"the unreadable manifest {manifest}")
    for fragment, row_count in diagnosis.fragments.items():
        rows = counted(row_count, "row")
        yield Change(name, "drop", f"the unreadable fragment {fragment} ({rows})")
    if diagnosis.stranded is not None and diagnosis.stranded.num_rows:
        rows = counted(diagnosis.stranded.num_rows, "row")
        yield Change(name, "recover", f"{rows} that the lost commits wrote")

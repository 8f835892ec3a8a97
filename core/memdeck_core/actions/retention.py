"""Moving one scope's old events out of the store and into an archive."""

from pathlib import Path

import pyarrow.compute as pc

from memdeck_core.clock import DAY, format_time
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, Reversal, shell_command
from memdeck_core.journal.steps import Erase, Step
from memdeck_core.progress import Progress
from memdeck_core.scopes.catalog import scope_names
from memdeck_core.store.archive import check_archive_path, write_archive
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted


def plan_retention(deck: Deck, scope: str, days: int, archive: Path) -> Plan:
    if days < 1:
        raise BadInputError("Events must be kept for at least a day.", "Give 1 or more days.")
    cutoff = max(0, deck.now() - days * DAY)
    rows = deck.events().within([scope])
    rows = rows.filter(pc.less(rows["timestamp"], float(cutoff)))
    ids = rows["id"].to_pylist()
    name = scope_names(deck).get(scope, scope)
    title = f"Archive {counted(len(ids), 'event')} of {name} from before {format_time(cutoff)} UTC"
    if not ids:
        return Plan("expire", title)
    check_archive_path(archive, deck.store.location)

    def prepare(deck: Deck, progress: Progress) -> list[Step]:
        write_archive(archive, {EVENTS: deck.store.snapshot(EVENTS).select("id", ids)})
        return [Erase(EVENTS, ids)]

    return Plan(
        kind="expire",
        title=title,
        changes=[
            Change(row["id"], "archive", f"{format_time(row['timestamp'])} {row['type']}")
            for row in rows.select(["id", "timestamp", "type"]).to_pylist()
        ],
        notes=[
            f"They go to {archive}, in plain text, and `memdeck import` brings them back.",
            "Metrics and audits will no longer cover them. `memdeck compact` frees their space.",
        ],
        command=shell_command(
            "expire", scope, "--older-than", str(days), "--archive", str(archive)
        ),
        data={"archive": str(archive)},
        reversal=Reversal.FINAL,
        operation=RowChanges(prepare=prepare),
    )

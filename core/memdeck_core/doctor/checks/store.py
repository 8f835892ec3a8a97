"""Whether the store opens, and whether every manifest and data file in it reads."""

from memdeck_core.actions.maintenance import plan_repair
from memdeck_core.adapter.checks import Check, Result, Status
from memdeck_core.deck import Deck
from memdeck_core.progress import Progress
from memdeck_core.store import store
from memdeck_core.store.maintenance.repair import Diagnosis, diagnose
from memdeck_core.store.tables.common import EVENTS
from memdeck_core.text.display import counted

_REPAIR = (
    "Close OpenCode and run `memdeck repair` (or `memdeck doctor --repair`). It keeps every file "
    "that it takes out."
)


def _run(deck: Deck, progress: Progress) -> Result:
    deck.store.check()
    tables, faults = store.tables_of_all_users(deck.store), []
    for done, table in enumerate(tables):
        progress(f"Reading {table.name}", done, len(tables))
        if diagnosis := diagnose(table):
            faults.append((_describe(diagnosis), _REPAIR))
    where = f"{deck.settings.store} (from {deck.settings.store_origin})"
    if not faults and not deck.store.snapshot(EVENTS).exists:
        return Result(
            Status.ADVICE,
            f"{where} has no events table, so there are no metrics and nothing to audit.",
            "The plugin keeps one from version 0.1.3 on.",
        )
    whole = f"Every file of {counted(len(tables), 'table')} reads, in {where}."
    return Result.of(faults, whole, fix=plan_repair)


def _describe(diagnosis: Diagnosis) -> str:
    causes = []
    if diagnosis.manifests:
        causes.append(f"{counted(len(diagnosis.manifests), 'manifest')} empty or cut off")
    if diagnosis.fragments:
        rows = counted(sum(diagnosis.fragments.values()), "row")
        causes.append(
            f"{counted(len(diagnosis.fragments), 'data file')} missing or cut off ({rows})"
        )
    good = diagnosis.last_good
    left = "No version of it can be read" if good is None else f"Its last good version is {good}"
    return f"The table {diagnosis.table.name} is damaged: {' and '.join(causes)}. {left}."


STORE = Check("store", "Store", 10, _run, needs_store=False)

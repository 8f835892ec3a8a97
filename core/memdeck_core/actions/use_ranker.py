"""Putting a tuned ranker into effect, or going back to search's own weights."""

from memdeck_core.deck import Deck
from memdeck_core.journal.operations import RowChanges
from memdeck_core.journal.plan import Change, Plan, shell_command
from memdeck_core.journal.steps import Insert, Remove, Step, Update
from memdeck_core.search.ranker import Ranker, applied_ranker
from memdeck_core.store.tables.memory_details import APPLIED, RANKERS
from memdeck_core.text.jsontext import compact


def plan_use_ranker(deck: Deck, ranker: Ranker, reference: str) -> Plan:
    """`reference` is what the ranker was found by."""
    title, present = f"Use the ranker {ranker.name}", applied_ranker(deck)
    if ranker == present:
        return Plan("tune-apply", title, notes=["It is already in effect."])
    values = {"rankerJson": compact(ranker.to_json())}
    step: Step = Insert(RANKERS, [{"id": APPLIED, **values}])
    if deck.store.snapshot(RANKERS).count():
        untuned = ranker == Ranker()
        step = Remove(RANKERS, [APPLIED]) if untuned else Update(RANKERS, {APPLIED: values})
    return Plan(
        kind="tune-apply",
        title=title,
        changes=[Change(ranker.name, "use", f"in place of {present.name}")],
        operation=RowChanges([step]),
        notes=["It orders memdeck's searches and recalls in every scope, and not the plugin's."],
        command=shell_command("tune-apply", reference),
    )

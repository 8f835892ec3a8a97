"""The change that mends each problem of index health."""

from collections.abc import Callable

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.memories import plan_enable
from memdeck_core.actions.reconcile import plan_reconcile
from memdeck_core.actions.reembed import plan_reembed
from memdeck_core.deck import Deck
from memdeck_core.health.index import Problem
from memdeck_core.journal.plan import Plan
from memdeck_core.progress import Progress


def remedy_for(deck: Deck, problem: Problem) -> Callable[[Progress], Plan] | None:
    """None where it takes a person to choose which memories go."""
    if problem.needs_reembedding:
        return lambda progress: plan_reembed(deck, progress=progress)
    match problem.kind:
        case "duplicate-ids" | "broken-tags":
            return lambda _: plan_reconcile(deck)
        case "hidden-by-null":
            return lambda _: plan_enable(deck, problem.ids)
        case "broken-feedback":
            return lambda _: plan_erase(deck, problem.ids)
    return None

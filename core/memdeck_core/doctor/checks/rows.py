"""What a running plugin does to rows: stale rewrites, doubled ids, and tags it cannot read."""

from memdeck_core.actions.reconcile import duplicate_ids, plan_reconcile, unreadable_tags
from memdeck_core.adapter.checks import Check, Result
from memdeck_core.deck import Deck
from memdeck_core.journal import log
from memdeck_core.progress import Progress
from memdeck_core.text.display import counted, one_line

_IDS_SHOWN = 5


def _run(deck: Deck, progress: Progress) -> Result:
    memories = deck.memories()
    overwritten = deck.agent.overwritten(memories)
    found = {
        "overwritten": sorted({*overwritten.returned, *overwritten.reverted}),
        "duplicate_ids": duplicate_ids(memories),
        "unreadable_tags": unreadable_tags(memories),
    }
    states = (
        "written back by the plugin from a stale copy, undoing a change",
        "with a duplicate id, in more than one row, which a recall can inject twice",
        "with tags that are not JSON, which stop the plugin from reading the whole scope",
    )
    causes = [
        f"{counted(len(ids), 'memory')} {state}: {_some(ids)}."
        for ids, state in zip(found.values(), states, strict=True)
        if ids
    ]
    causes += [f"Action {a.id} ({a.kind}) has not finished." for a in log.unfinished(deck)]
    return Result.of(
        [(cause, "Run `memdeck reconcile`.") for cause in causes],
        "Every change holds, each id has one row, and the plugin can read all tags.",
        data=found,
        fix=lambda deck, _: plan_reconcile(deck),
    )


def _some(ids: list[str]) -> str:
    more = ", …" if len(ids) > _IDS_SHOWN else ""
    return ", ".join(one_line(id_, 36) for id_ in ids[:_IDS_SHOWN]) + more


ROWS = Check("rows", "Rows", 20, _run)

"""Merging duplicates, then reviewing the pairs that were held back."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.flows import run_read


async def _consolidate(on: Invocation, scope: str | None) -> None:
    from memdeck.tui.dialogs.review import review_pairs
    from memdeck_core.actions import consolidation

    deck = on.context.deck
    found = await run_read(on.app, "Comparing memories", lambda p: consolidation(deck, scope, p))
    if found.plan.is_empty and found.review:
        await review_pairs(on.app, on.context, found.review)
    elif await run_change(on.app, deck, lambda _: found.plan) and found.review:
        # The toast, still on its way, would cover the pair, and its undo key is not live there.
        on.app.call_later(on.app.clear_notifications)
        await review_pairs(on.app, on.context, found.review)


CONSOLIDATE = Command(
    id="scope.consolidate",
    key="c",
    label="consolidate",
    about="Merge the scope's duplicates, and review its close pairs",
    run=lambda on: _consolidate(on, on.scope),
    needs="scope",
    changes=True,
    rank=50,
)
CONSOLIDATE_ALL = Command(
    id="store.consolidate",
    key="C",
    label="consolidate all",
    about="Consolidate every scope",
    run=lambda on: _consolidate(on, None),
    changes=True,
)

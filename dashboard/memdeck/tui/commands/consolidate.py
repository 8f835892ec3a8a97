"""Merging duplicates, then reviewing the pairs that were held back."""

from collections.abc import Sequence
from typing import Any

from textual.app import App

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.context import Context
from memdeck.tui.dialogs.review import ReviewDialog
from memdeck.tui.flows import run_read
from memdeck_core.actions.consolidate import ClosePair, consolidation
from memdeck_core.actions.review import Review


async def review_pairs(app: App[Any], context: Context, pairs: Sequence[ClosePair]) -> None:
    """Ask about each pair, then plan, confirm and apply the answers. Await it in a flow."""
    review = await run_read(app, "Reading the pairs", lambda _: Review(context.deck, pairs))
    if review.pairs:
        await app.push_screen_wait(ReviewDialog(context, review))
    if review.decided:
        await run_change(app, context.deck, lambda _: review.plan())


async def _consolidate(on: Invocation, scope: str | None) -> None:
    deck = on.context.deck
    found = await run_read(on.app, "Comparing memories", lambda p: consolidation(deck, scope, p))
    if found.plan.is_empty and found.review:
        await review_pairs(on.app, on.context, found.review)
    elif await run_change(on.app, deck, lambda _: found.plan) and found.review:
        on.app.clear_notifications()  # They would cover the pair, and their undo key is not live.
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

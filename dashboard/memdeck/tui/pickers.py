"""Choosing a scope."""

from collections.abc import Collection

from memdeck.tui.command import Invocation
from memdeck.tui.context import Context
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck_core.errors import NotFoundError


def scope_choices(context: Context, without: Collection[str] = ()) -> list[Choice[str | None]]:
    return [
        Choice(scope, context.name_of(scope), "" if name == scope else scope)
        for scope, name in sorted(context.scope_names.items(), key=lambda item: item[1].casefold())
        if scope not in without
    ]


async def pick_scope(on: Invocation, heading: str, without: Collection[str] = ()) -> str | None:
    """Ask for one of the store's scopes. None if the operator cancels."""
    if not (choices := scope_choices(on.context, without)):
        raise NotFoundError("The store has no other scope to choose.")
    chosen = await on.app.push_screen_wait(ChoiceDialog(heading, choices))
    return chosen.value if chosen else None

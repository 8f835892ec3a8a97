"""Asking for a scope, or for a path."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from textual.app import App

from memdeck.tui.command import Invocation
from memdeck.tui.context import Context
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck_core.clock import to_datetime
from memdeck_core.config import GLOBAL
from memdeck_core.deck import Deck
from memdeck_core.errors import NotFoundError


def scope_choices(context: Context, without: Collection[str] = ()) -> list[Choice[str | None]]:
    names = context.scope_names
    return [
        Choice(scope, context.name_of(scope), "" if names[scope] == scope else scope)
        for scope in sorted(names, key=lambda scope: (scope == GLOBAL, names[scope].casefold()))
        if scope not in without
    ]


async def pick_scope(on: Invocation, heading: str, without: Collection[str] = ()) -> str | None:
    """Ask for one of the store's scopes. None if the operator cancels."""
    if not (choices := scope_choices(on.context, without)):
        raise NotFoundError("The store has no other scope to choose.")
    chosen = await on.app.push_screen_wait(ChoiceDialog(heading, choices))
    return chosen.value if chosen else None


async def pick_path(
    app: App[Any], deck: Deck, heading: str, hint: str = "", suggested: str = ""
) -> Path | None:
    """`{now}` in the suggested name stands for the time. None if the operator cancels."""
    value = suggested.format(now=f"{to_datetime(deck.now()):%Y%m%d-%H%M%S}")
    typed = await app.push_screen_wait(PromptDialog(heading, hint, value=value))
    return deck.settings.places.expand(typed) if typed else None

"""The changes that need a question answered before they can be planned."""

from dataclasses import replace
from typing import Any

from textual.app import App

from memdeck.tui.context import Context
from memdeck.tui.dialogs.questions import Choice, ChoiceDialog, PromptDialog
from memdeck.tui.flows import pick_path, pick_scope, run_change
from memdeck_core.actions import plan_compact, plan_history_length, plan_reembed, plan_retention
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.text import one_line

_KEEP_HISTORY = (
    Choice(False, "Free the space", "removes old versions; close OpenCode first"),
    Choice(True, "Keep history", "only makes reads faster; OpenCode may stay open"),
)
_LOCAL = "local"
_RUN_LOCALLY = (
    Choice(False, "The usual embedder", "as configured: Ollama, OpenAI or another"),
    Choice(True, "A local model", "runs inside memdeck, with no server"),
)
_OR_EMPTY = "Leave it empty for the model that is configured now."


async def compact(app: App[Any], deck: Deck) -> None:
    if chosen := await app.push_screen_wait(ChoiceDialog("Compact", _KEEP_HISTORY)):
        await run_change(app, deck, lambda _: plan_compact(deck, keep_history=chosen.value))


async def reembed(app: App[Any], deck: Deck) -> None:
    local = deck.settings.embedder == _LOCAL
    if not local:
        chosen = await app.push_screen_wait(ChoiceDialog("Embed with what?", _RUN_LOCALLY))
        if chosen is None:
            return
        if local := chosen.value:
            settings = replace(deck.settings, embedder=_LOCAL)
            deck = Deck(settings, clock=deck.now, actor=deck.actor, store=deck.store)
    how = "A Hugging Face repository, or a folder." if local else "Its name, as the server has it."
    dialog = PromptDialog("Embed with which model?", f"{how} {_OR_EMPTY}", optional=True)
    if (model := await app.push_screen_wait(dialog)) is not None:
        await run_change(app, deck, lambda told: plan_reembed(deck, model or None, progress=told))


async def set_history_length(app: App[Any], deck: Deck) -> None:
    why = "Audits rebuild recalls from old versions. The next step shows the cost in disk."
    if (days := await _ask_for_days(app, "Days of history to keep", why)) is not None:
        await run_change(app, deck, lambda _: plan_history_length(deck, days))


async def expire_events(app: App[Any], context: Context) -> None:
    deck = context.deck
    if (
        scope := context.scope or await pick_scope(app, context, "Archive the old events of")
    ) is None:
        return
    why = f"Older events of {context.name_of(scope)} move out of the store, into a file."
    if (days := await _ask_for_days(app, "Days of events to keep", why)) is None:
        return
    if archive := await pick_path(app, deck, "Archive to", "", "~/memdeck-events-{now}.jsonl"):
        await run_change(app, deck, lambda _: plan_retention(deck, scope, days, archive))


async def _ask_for_days(app: App[Any], heading: str, why: str) -> int | None:
    if (typed := await app.push_screen_wait(PromptDialog(heading, why))) is None:
        return None
    try:
        return int(typed)
    except ValueError:
        cause = f"'{one_line(typed, 40)}' is not a number of days."
        raise BadInputError(cause, "Give a whole number, such as 30.") from None

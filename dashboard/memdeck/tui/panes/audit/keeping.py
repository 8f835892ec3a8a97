"""Turning a missed capture into a memory."""

from typing import Any

from textual.app import App
from textual.widgets import TextArea

from memdeck.tui.changes import run_change
from memdeck.tui.dialogs.prompt import EditorDialog
from memdeck_core.audit import Skip, plan_keep
from memdeck_core.deck import Deck


class _WordingDialog(EditorDialog):
    def action_save(self) -> None:
        """The reply may be right as it stands, so an unchanged text is an answer too."""
        self.answer(self.query_one(TextArea).text)


async def keep_skip(app: App[Any], deck: Deck, skip: Skip, shown: str | None) -> bool:
    """Edit, confirm and store. It starts from the text as shown, so a secret stays masked."""
    if skip.stored_as:
        app.notify("That reply is already stored.")
        return False
    advice = "Keep the lasting fact, in words that make sense without the conversation."
    text = await app.push_screen_wait(_WordingDialog("Store as a memory", shown or "", advice))
    if text is None:
        return False
    outcome = await run_change(app, deck, lambda _: plan_keep(deck, skip, text))
    return bool(outcome and outcome.applied)

"""Removing text from the whole store, for good."""

from memdeck.tui.changes import run_change
from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.prompt import PromptDialog
from memdeck_core.deck import Deck
from memdeck_core.journal import Plan


def _plan(deck: Deck, ids: list[str], phrases: list[str]) -> Plan:
    # It brings in the replay of recalls, which opening the dashboard has no need of.
    from memdeck_core.actions import plan_erase

    return plan_erase(deck, ids, phrases)


async def _erase(on: Invocation) -> None:
    deck = on.context.deck
    await run_change(on.app, deck, lambda _: _plan(deck, on.memories, []))


async def _erase_phrase(on: Invocation) -> None:
    deck = on.context.deck
    explanation = "It is cut out, and the rest stays. Give it exactly, upper case and all."
    phrase = await on.app.push_screen_wait(PromptDialog("Erase a phrase", explanation))
    if phrase:
        await run_change(on.app, deck, lambda _: _plan(deck, [], [phrase]))


ERASE = Command(
    id="memory.erase",
    key="E",
    label="erase",
    about="Erase the memories and every copy, for good",
    run=_erase,
    needs="memories",
    changes=True,
)
ERASE_PHRASE = Command(
    id="store.erase-phrase",
    key="ctrl+e",
    label="erase phrase",
    about="Erase a phrase wherever it is, for good",
    run=_erase_phrase,
    changes=True,
)

"""Looking at another user's memories, in a store that is served."""

from memdeck.tui.command import Command, Invocation
from memdeck.tui.dialogs.choice import Choice, ChoiceDialog
from memdeck.tui.flows import run_read
from memdeck.tui.messages import SwitchDeck, tell_dashboard
from memdeck_core.deck import Deck
from memdeck_core.store import DEFAULT_USER
from memdeck_core.text import counted, one_line


def _choices(deck: Deck) -> list[Choice[str]]:
    def detail(user: str) -> str:
        memories = counted(deck.for_user(user).memories().within().num_rows, "memory")
        return f"{memories}, the plugin's" if user == DEFAULT_USER else memories

    return [Choice(user, one_line(user, 60), detail(user)) for user in deck.store.users()]


async def _choose_user(on: Invocation) -> None:
    deck = on.context.deck
    choices = await run_read(on.app, "Finding users", lambda _: _choices(deck))
    if len(choices) == 1 and deck.store.user == DEFAULT_USER:
        on.app.notify("This store has one user. Others appear once they write to `memdeck serve`.")
        return
    dialog = ChoiceDialog("Show whose memories?", choices, current=deck.store.user)
    chosen = await on.app.push_screen_wait(dialog)
    if chosen and chosen.value != deck.store.user:
        switched = deck.for_user(chosen.value)
        switched.actor = deck.actor  # The journal is to name the operator, not the user.
        tell_dashboard(on.app, SwitchDeck(switched))


USER = Command(
    id="store.user",
    key="at",
    label="user",
    about="Show another user's memories",
    run=_choose_user,
)

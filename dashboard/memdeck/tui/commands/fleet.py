"""Looking over several stores, and going to another."""

from memdeck.tui.command import Command, Invocation
from memdeck.tui.flows import run_read
from memdeck.tui.messages import SwitchDeck, tell_dashboard


async def _show_fleet(on: Invocation) -> None:
    from memdeck.tui.dialogs.fleet import FleetDialog
    from memdeck_core.health import fleet_of, open_member

    deck = on.context.deck
    store = await on.app.push_screen_wait(FleetDialog(on.context, fleet_of(deck)))
    if store and store != deck.settings.store:
        member = open_member(deck, store)
        await run_read(on.app, "Opening the store", lambda _: member.store.check())
        tell_dashboard(on.app, SwitchDeck(member))


FLEET = Command(
    id="store.fleet",
    key="0",
    label="fleet",
    about="Show the fleet: every store, worst health first",
    run=_show_fleet,
)

"""When consolidation's passes run with nobody asking."""

import pyarrow.compute as pc

from memdeck_core.capture.passes import plan_passes
from memdeck_core.capture.pruning import active_in
from memdeck_core.clock import MINUTE
from memdeck_core.config.sections import PassTriggers
from memdeck_core.deck import Deck
from memdeck_core.journal.applying import apply
from memdeck_core.journal.log import unattended
from memdeck_core.journal.plan import Outcome
from memdeck_core.store.tables.common import MEMORIES


def run_passes(deck: Deck, scope: str) -> Outcome:
    """Disable what is outdated in the scope, as one automatic action."""
    guesses = deck.settings.own(PassTriggers).settle_guesses
    with deck.store.writing():
        return apply(unattended(deck), plan_passes(deck, scope, guesses=guesses))


def after_ingest(deck: Deck, scope: str) -> None:
    triggers = deck.settings.own(PassTriggers)
    if triggers.after_ingest or (
        triggers.above_size and active_in(deck.memories(), scope) > triggers.above_size
    ):
        run_passes(deck, scope)


class Timer:
    """Get it with `deck.shared(Timer)`, and call `tick` often. The first run is at once."""

    def __init__(self, deck: Deck) -> None:
        self._deck = deck
        self._due = 0

    def tick(self) -> None:
        deck = self._deck
        minutes = deck.settings.own(PassTriggers).every_minutes
        if minutes and deck.now() >= self._due:
            self._due = deck.now() + minutes * MINUTE
            scopes = pc.unique(deck.store.snapshot(MEMORIES).read(["scope"])["scope"])
            for scope in scopes.drop_null().to_pylist():
                run_passes(deck, scope)

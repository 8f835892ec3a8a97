"""Making a store ready to be served."""

from memdeck_core.capture.tables import create_tables
from memdeck_core.deck import Deck


def make_ready(deck: Deck) -> None:
    """Create the store if there is none. In read-only mode there has to be one."""
    if deck.store.read_only:
        deck.store.check()
    else:
        create_tables(deck)

"""What every front end should warn of, whatever it was asked to do."""

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import StoreError
from memdeck_core.journal import reading
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.text.display import counted


def troubles(deck: Deck) -> list[str]:
    """Each names a cause and its remedy. Finding them writes nothing to the store."""
    found = []
    try:
        logs_events = Capability.EVENTS in deck.agent.capabilities
        if (
            logs_events
            and deck.store.snapshot(MEMORIES).exists
            and not deck.store.snapshot(EVENTS).exists
        ):
            found.append(
                "This store has no events table (the plugin keeps one from 0.1.3 on), so there "
                "are no metrics and nothing to audit. Its memories are all here."
            )
        found += [
            f"Action {action.id} ({action.kind}) has not finished. Unless another memdeck is "
            "still at it, `memdeck reconcile` finishes it."
            for action in reading.unfinished(deck)
        ]
        if count := len(deck.agent.overwritten(deck.memories())):
            found.append(
                f"The plugin has written back {counted(count, 'memory')} from before memdeck's "
                "changes. `memdeck reconcile` applies them again."
            )
    except StoreError as error:
        found.append(str(error))
    return [*found, *map(str, deck.store.damage())]

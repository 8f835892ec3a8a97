"""Logging events as the plugin would."""

from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, SCOPE


def capture(outcome, reason="", *, scope=SCOPE, source="auto-capture", time=NOW):
    return new_event("capture", scope, time, {"source": source}, outcome=outcome, skipReason=reason)


def recall(results, *, manual=False, scope=SCOPE, time=NOW, **metadata):
    source = "manual-search" if manual else "system-transform"
    injected = results > 0 and not manual
    return new_event(
        "recall", scope, time, metadata, source=source, resultCount=results, injected=injected
    )


def log(deck, *events):
    deck.store.table(EVENTS).append(events)

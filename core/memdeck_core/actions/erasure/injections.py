"""Finding the conversations into which memories were injected, for an erasure's receipt."""

from collections.abc import Collection

from memdeck_core.deck import Deck
from memdeck_core.recalls.saved import read_injected
from memdeck_core.store.arrow import is_in
from memdeck_core.store.tables.audits import RECALLS

_COLUMNS = ["eventId", "idsJson", "scoresJson", "evidence", "idsSource", "replayed"]


def sessions_given(deck: Deck, memory_ids: Collection[str]) -> list[str]:
    """Return the ids of the sessions whose recalls gave any of the memories, oldest first.

    Call this once the agent's recalls are saved, and before the erasure removes any.
    """
    wanted = set(memory_ids)
    event_ids = []
    for row in deck.store.snapshot(RECALLS).read(_COLUMNS).to_pylist():
        injected = read_injected(row)
        if injected and not wanted.isdisjoint(injected.ids):
            event_ids.append(row["eventId"])
    events = deck.events().rows
    events = events.filter(is_in(events["id"], event_ids)).sort_by("timestamp")
    return [session for session in dict.fromkeys(events["sessionID"].to_pylist()) if session]

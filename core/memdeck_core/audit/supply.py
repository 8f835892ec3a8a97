"""How much each scope has that an audit could draw from."""

from collections import defaultdict

import pyarrow.compute as pc

from memdeck_core.audit.skips import skip_rows
from memdeck_core.deck import Deck
from memdeck_core.store.events import RECALL
from memdeck_core.store.tables.episodes import RETRIEVALS
from memdeck_core.text.display import counted


def supplies(deck: Deck, since: int | None = None) -> dict[str, str]:
    """In words, by scope. It counts recalls, which is quick: a turn can have several."""
    recalls = deck.events().within(kind=RECALL, since=since)
    retrievals = deck.store.snapshot(RETRIEVALS).read(["scope", "timestamp"])
    tables = {
        "recall": recalls.filter(recalls["injected"]),
        "skip": skip_rows(deck, since=since),
        "retrieval": retrievals.filter(pc.greater_equal(retrievals["timestamp"], since or 0)),
    }
    found = defaultdict(list)
    for noun, rows in tables.items():
        for group in pc.value_counts(rows["scope"]).to_pylist():
            found[group["values"]].append(counted(group["counts"], noun))
    return {scope: ", ".join(counts) for scope, counts in found.items()}

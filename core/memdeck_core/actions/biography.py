"""What has happened to one memory: its capture, feedback on it, and memdeck's changes."""

from dataclasses import dataclass

import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.journal import reading
from memdeck_core.store.arrow import is_in
from memdeck_core.store.events import FEEDBACK, typed_forms
from memdeck_core.store.tables.spec import Row
from memdeck_core.text.jsontext import parse_object


@dataclass(frozen=True)
class Happening:
    timestamp: int
    kind: str
    detail: str
    """It can be stored text, such as the reason given with feedback."""
    action: str | None = None
    event_id: str | None = None


def biography(deck: Deck, memory_id: str) -> list[Happening]:
    """Oldest first."""
    events = deck.events().with_text
    events = events.filter(is_in(events["memoryId"], typed_forms([memory_id])))
    events = events.filter(pc.is_finite(events["timestamp"]))
    happenings = [
        *(
            Happening(int(event["timestamp"]), _kind(event), event["reason"], None, event["id"])
            for event in events.to_pylist()
        ),
        *(
            Happening(a.timestamp, a.kind, f"{a.summary}, by {a.actor} ({a.standing})", a.id)
            for a in reversed(reading.actions_on(deck, memory_id))
        ),
    ]
    return sorted(happenings, key=lambda happening: happening.timestamp)


def _kind(event: Row) -> str:
    if event["type"] != FEEDBACK:
        return str(event["outcome"] or event["type"])
    if (parse_object(event["metadataJson"]) or {}).get("source") == "explicit-forget":
        return "forgotten"
    if event["feedbackType"] == "useful" and event["helpful"] != 1:
        return "not useful"
    return str(event["feedbackType"])

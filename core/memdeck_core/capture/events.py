"""The plugin's capture events."""

from typing import Any

from memdeck_core.capture.candidate import Candidate, Fate, Verdict
from memdeck_core.deck import Deck
from memdeck_core.store.events import CAPTURE, new_event
from memdeck_core.store.tables.spec import Row
from memdeck_core.text import secrets


def capture_events(deck: Deck, candidate: Candidate, verdict: Verdict) -> list[Row]:
    """That it was considered, and what came of it. Both name the memory, so erasure finds them."""
    text = candidate.text
    if verdict.outcome is not Fate.STORED:  # What was stored has been checked for secrets.
        text = secrets.redact(text)

    def event(outcome: str, **fields: Any) -> Row:
        return new_event(
            CAPTURE,
            candidate.scope,
            deck.now(),
            {"source": candidate.source},
            outcome=outcome,
            sessionID=candidate.session,
            memoryId=verdict.id or "",
            text=text,
            **fields,
        )

    if verdict.outcome is Fate.STORED:
        result = event("stored")
    else:
        result = event("skipped", skipReason=verdict.skip_reason or verdict.outcome.value)
    return [event("considered"), result] if text else [result]

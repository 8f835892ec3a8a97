"""Capturing an assistant's reply as the plugin does, with nobody asking."""

import dataclasses

from memdeck_core.capture.candidate import Candidate, Fate, Origin, Verdict
from memdeck_core.capture.events import capture_events
from memdeck_core.capture.gate import admit
from memdeck_core.capture.screening import faults_of_text
from memdeck_core.capture.signals import classify, clipped, skip_reason
from memdeck_core.capture.tables import tidy
from memdeck_core.deck import Deck
from memdeck_core.store.tables.common import EVENTS


def capture(deck: Deck, text: str, scope: str, session: str = "", turn: str = "") -> Verdict:
    text = text.strip()
    category, importance = classify(text)
    candidate = Candidate(
        text=text,
        scope=scope,
        origin=Origin.ASSISTANT,
        source="auto-capture",
        session=session,
        turn=turn,
        category=category,
        importance=importance,
        keep_repeat=True,
    )
    if reason := skip_reason(text, deck.settings.agent.min_capture_chars):
        return skip(deck, candidate, reason)
    if not faults_of_text(text):  # Half a key would not be recognised.
        candidate = dataclasses.replace(candidate, text=clipped(text))
    return admit(deck, [candidate])[0]


def skip(deck: Deck, candidate: Candidate, reason: str) -> Verdict:
    """Record that a text was passed over before it reached the gate."""
    verdict = Verdict(Fate.SKIPPED, skip_reason=reason)
    deck.store.table(EVENTS).append(capture_events(deck, candidate, verdict))
    tidy(deck)
    return verdict

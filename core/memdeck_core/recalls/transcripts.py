"""The conversations of the deck's agent, for code that can do without them."""

from memdeck_core.adapter.transcripts import TranscriptSource
from memdeck_core.deck import Deck


class _NoTranscripts(TranscriptSource):
    """The empty source that stands in for an agent that keeps no conversations."""

    def __init__(self, deck: Deck) -> None:
        self.sessions = {}
        self.locations = ()
        self.problems = (deck.agent.not_available("Reading conversations"),)

    def transcript(self, session_id: str) -> None:
        """Return None, since there are no sessions."""


def agent_transcripts(deck: Deck) -> TranscriptSource:
    """Return the agent's conversations, or an empty source whose `problems` say why it is empty."""
    return deck.agent.transcripts or deck.shared(_NoTranscripts)

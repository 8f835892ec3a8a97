"""The OpenCode sessions that people held in a project."""

from memdeck_core.adapter.transcripts import Session
from memdeck_core.deck import Deck
from memdeck_core.recalls.transcripts import agent_transcripts
from memdeck_core.scopes.catalog import list_scopes
from memdeck_core.scopes.folders import FolderScopes


def sessions_of(deck: Deck, scope: str) -> list[Session]:
    """Oldest first. A child session is left out: its "user" is another agent."""
    folder = next((info.directory for info in list_scopes(deck) if info.scope == scope), None)

    def belongs(own: str) -> bool:
        return own == folder or scope in (
            deck.agent.scope_of_path(own),
            deck.shared(FolderScopes).of(own),
        )

    every = sorted(agent_transcripts(deck).sessions.values(), key=lambda s: (s.created, s.id))
    return [s for s in every if not s.is_child and s.project_folder and belongs(s.project_folder)]

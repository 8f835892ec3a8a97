"""Making a store ready to be served."""

from memdeck_core.capture.tables import create_tables
from memdeck_core.deck import Deck
from memdeck_core.health.summaries import agent_model
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.store.tables.spec import DEFAULT_USER

_PROVIDERS = ("ollama", "openai")


def make_ready(deck: Deck) -> None:
    """Create the store if there is none. In read-only mode there has to be one."""
    owner = deck if deck.store.user == DEFAULT_USER else deck.for_user(DEFAULT_USER)
    if deck.store.read_only:
        deck.store.check()
    elif not owner.store.snapshot(MEMORIES).exists:
        # The plugin silently cuts its vectors to fit, so while its model is down, go by the name.
        is_plugins = deck.settings.agent_configured or deck.settings.embedder in _PROVIDERS
        create_tables(owner, agent_model(owner).width if is_plugins else None)

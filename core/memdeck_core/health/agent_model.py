"""The embedding model that the stored vectors have to match."""

from memdeck_core.adapter.agent import EmbeddingModel
from memdeck_core.deck import Deck


def agent_model(deck: Deck) -> EmbeddingModel:
    """Return the agent's embedding model, or the store's own if the agent names none."""
    model = deck.agent.embedding_model()
    if model is not None:
        return model
    memories = deck.memories()
    return EmbeddingModel(memories.model or "not available", memories.snapshot.vector_width)

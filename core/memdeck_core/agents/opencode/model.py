"""Which embedding model the plugin is using, worked out without calling it."""

import pyarrow.compute as pc

from memdeck_core.adapter.agent import EmbeddingModel
from memdeck_core.agents.opencode.settings import plugin_settings
from memdeck_core.deck import Deck
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.embedder import same_model
from memdeck_core.store.arrow import is_in
from memdeck_core.store.memories import NOT_EMBEDDED

_KNOWN_WIDTHS = {
    "all-minilm": 384,
    "nomic-embed-text": 768,
    "mxbai-embed-large": 1024,
    "snowflake-arctic-embed": 1024,
    "text-embedding-3-small": 1536,
    "text-embedding-ada-002": 1536,
    "text-embedding-3-large": 3072,
}


def guess_model(deck: Deck) -> EmbeddingModel:
    """The configured model. With no plugin set up here, the one that wrote the newest row."""
    rows = deck.memories().rows.select(["embeddingModel", "vectorDim", "timestamp"])
    rows = rows.filter(pc.invert(is_in(rows["embeddingModel"], ("", NOT_EMBEDDED))))
    groups = rows.group_by(["embeddingModel", "vectorDim"]).aggregate([("timestamp", "max")])
    used = [
        EmbeddingModel(group["embeddingModel"], int(group["vectorDim"]) or None)
        for group in groups.sort_by([("timestamp_max", "descending")]).to_pylist()
    ]
    # The plugin has no built-in model, so such a store is not the one that it is set up for.
    if used and (not deck.settings.agent_configured or used[0].name == BUILTIN_MODEL):
        return used[0]
    name = plugin_settings(deck.settings).embedding.model
    known = _KNOWN_WIDTHS.get(name.lower().partition(":")[0])
    return EmbeddingModel(name, next((m.width for m in used if same_model(m.name, name)), known))

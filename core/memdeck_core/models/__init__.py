"""Embedders, the reranker and chat clients."""

EMBEDDERS = ("ollama", "openai", "local", "builtin")
"""The values of `--embedder`, each a module here. `--help` reads this file, so it imports none."""
NO_EMBEDDER = "none"

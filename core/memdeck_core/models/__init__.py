"""Embedders, the reranker and chat clients."""

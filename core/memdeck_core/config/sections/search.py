"""Which of search's optional stages run, and when it turns to the indexes."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class Stages:
    rerank: bool = option(False, "search.rerank", "SEARCH_RERANK")
    rewrite: bool = option(False, "search.rewrite", "SEARCH_REWRITE")
    hyde: bool = option(False, "search.hyde", "SEARCH_HYDE")
    expansions: bool = option(True, "search.expansions", "SEARCH_EXPANSIONS")
    """Whether to use the questions that `memdeck expand` has cached, if there are any."""


@dataclass(frozen=True)
class Indexing:
    from_rows: int = option(100_000, "search.indexedFrom", "SEARCH_INDEXED_FROM", low=1)
    """A search that reaches this many memories takes its candidates from Lance's indexes."""

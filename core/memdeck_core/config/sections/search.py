"""Which of search's optional stages run."""

from dataclasses import dataclass

from memdeck_core.config.options import option


@dataclass(frozen=True)
class Stages:
    rerank: bool = option(False, "search.rerank", "SEARCH_RERANK")
    rewrite: bool = option(False, "search.rewrite", "SEARCH_REWRITE")
    hyde: bool = option(False, "search.hyde", "SEARCH_HYDE")
    expansions: bool = option(True, "search.expansions", "SEARCH_EXPANSIONS")
    """Whether to use the questions that `memdeck expand` has cached, if there are any."""

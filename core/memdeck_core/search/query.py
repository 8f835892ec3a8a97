"""A query, and its vector if one can be had."""

from dataclasses import dataclass

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.space import Space
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.text.display import counted, one_line

_WORDS_ALONE = "Searching by words alone."


@dataclass(frozen=True)
class Query:
    text: str
    vector: Matrix | None = None
    model: str = ""
    """That made the vector."""
    notice: str = ""
    """Why there is no vector."""


def embed_query(
    deck: Deck, text: str, progress: Progress = no_progress, corpus: Corpus | None = None
) -> Query:
    """Never fails. Given a corpus, the embedder is called only if its vector could be used."""
    if (embedder := deck.embedder()) is None:
        return Query(text, notice=f"{_WORDS_ALONE} Embedding is turned off.")
    if corpus is not None and not corpus.space(embedder.model).usable.any():
        return Query(text, notice=_nothing_to_compare(corpus, embedder.model))
    try:
        return Query(text, embedder.embed([text], progress, hurry=True)[0], embedder.model)
    except ModelError as error:
        return Query(text, notice=f"{_WORDS_ALONE} {error}")


def space_for(query: Query, corpus: Corpus) -> tuple[Space | None, list[str]]:
    """The vectors to compare the query's with, if any, and what to say of those left out."""
    if query.vector is None:
        return None, [query.notice or _WORDS_ALONE]
    space = corpus.space(query.model)
    if not space.usable.any():
        return None, [_nothing_to_compare(corpus, query.model)]
    if space.width != len(query.vector):
        widths = f"{len(query.vector)} dimensions, and the store holds {space.width}"
        return None, [f"{_WORDS_ALONE} {query.model} gives {widths}. Run `memdeck reembed`."]
    if left_out := int((~space.usable).sum()):
        rows = counted(left_out, "memory")
        cause = f"no whole vector from {query.model}"
        return space, [f"{rows} matched by words alone, having {cause}. Run `memdeck reembed`."]
    return space, []


def _nothing_to_compare(corpus: Corpus, model: str) -> str:
    others = set(corpus.rows["embeddingModel"].unique().to_pylist()) - {"", NOT_EMBEDDED, model}
    held = f" (the store has {one_line(', '.join(sorted(others)), 80)})" if others else ""
    return (
        f"{_WORDS_ALONE} No memory here has a whole vector from {model}{held}. "
        "Choose another --embedder, or run `memdeck reembed`."
    )

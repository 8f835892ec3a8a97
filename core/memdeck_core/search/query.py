"""A query, and its vector if one can be had."""

from dataclasses import dataclass

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.reach import Reach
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
    deck: Deck, text: str, progress: Progress = no_progress, reach: Reach | None = None
) -> Query:
    """Never fails. Given a reach, the embedder is called only if its vector could be used."""
    if (embedder := deck.embedder()) is None:
        return Query(text, notice=f"{_WORDS_ALONE} Embedding is turned off.")
    if reach is not None and not reach.geometry(embedder.model).usable.any():
        return Query(text, notice=_nothing_to_compare(reach, embedder.model))
    try:
        return Query(text, embedder.embed([text], progress, hurry=True)[0], embedder.model)
    except ModelError as error:
        return Query(text, notice=f"{_WORDS_ALONE} {error}")


def fitted(query: Query, reach: Reach) -> tuple[Query, list[str]]:
    """The query, without its vector if none compares with it, and what to say of rows left out."""
    if query.vector is None:
        return query, [query.notice or _WORDS_ALONE]
    geometry, bare = reach.geometry(query.model), Query(query.text)
    if geometry.left_out == len(reach):
        return bare, [_nothing_to_compare(reach, query.model)]
    if geometry.width != len(query.vector):
        widths = f"{len(query.vector)} dimensions, and the store holds {geometry.width}"
        return bare, [f"{_WORDS_ALONE} {query.model} gives {widths}. Run `memdeck reembed`."]
    if geometry.left_out:
        rows = counted(geometry.left_out, "memory")
        cause = f"no whole vector from {query.model}"
        return query, [f"{rows} matched by words alone, having {cause}. Run `memdeck reembed`."]
    return query, []


def _nothing_to_compare(reach: Reach, model: str) -> str:
    others = set(reach.rows["embeddingModel"].unique().to_pylist()) - {"", NOT_EMBEDDED, model}
    held = f" (the store has {one_line(', '.join(sorted(others)), 80)})" if others else ""
    return (
        f"{_WORDS_ALONE} No memory here has a whole vector from {model}{held}. "
        "Choose another --embedder, or run `memdeck reembed`."
    )

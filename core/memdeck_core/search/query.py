"""Queries: embedding one, saying why it has no vector, and reading many from a file."""

import re
from dataclasses import dataclass

from memdeck_core.adapter.agent import Capability
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError, ModelError
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.corpus import SearchSet
from memdeck_core.store.arrow import Matrix
from memdeck_core.store.memories import NOT_EMBEDDED
from memdeck_core.text.decoding import decode
from memdeck_core.text.display import counted, one_line

MAX_QUERY_FILE_BYTES = 10_000_000
"""A caller reads one byte more than this, and no further, since a pipe may never end."""

_MAX_QUERIES_IN_A_FILE = 100_000
_LINE_END = re.compile(r"\r\n|\r|\n")
_WORDS_ALONE = "Searching by words alone."


@dataclass(frozen=True)
class Query:
    """A query is a text, with its vector if one can be had."""

    text: str
    vector: Matrix | None = None
    model: str = ""
    """The model that made the vector."""
    notice: str = ""
    """The reason why there is no vector."""


def embed_query(deck: Deck, text: str, progress: Progress = no_progress) -> Query:
    """Return the text with its vector. If embedding fails, the query has a notice instead."""
    embedder = deck.embedder()
    if embedder is None:
        return Query(text, notice=f"{_WORDS_ALONE} Embedding is turned off.")
    try:
        [vector] = embedder.embed([text], progress, hurry=True)
    except ModelError as error:
        return Query(text, notice=f"{_WORDS_ALONE} {error}")
    return Query(text, vector, embedder.model)


def can_search_by_meaning(deck: Deck) -> bool:
    """Return whether the deck's store can hold vectors. A store that memdeck built always can."""
    return Capability.VECTORS in deck.agent.capabilities or bool(deck.memories().model)


def embed_for_memories(
    deck: Deck, text: str, progress: Progress = no_progress, search_set: SearchSet | None = None
) -> Query:
    """Do as `embed_query` does, but spare the embedder if no memory has a vector to compare."""
    if not can_search_by_meaning(deck):
        return Query(text, notice=_unavailable_notice(deck))
    deck.memories().snapshot.vectors.prepare(progress)
    embedder = deck.embedder()
    # Where memdeck makes the vectors itself, they are missing only if the embedder says why.
    if Capability.VECTORS not in deck.agent.capabilities:
        return embed_query(deck, text, progress)
    if embedder and search_set is not None and not search_set.geometry(embedder.model).usable.any():
        return Query(text, notice=_no_vectors_notice(search_set, embedder.model))
    return embed_query(deck, text, progress)


def fit_query(deck: Deck, query: Query, search_set: SearchSet) -> tuple[Query, list[str]]:
    """Drop the query's vector if no row compares with it, and say which rows go by words alone."""
    words_only = Query(query.text)
    if not can_search_by_meaning(deck):
        return words_only, [_unavailable_notice(deck)]
    if query.vector is None:
        return query, [query.notice or _WORDS_ALONE]
    geometry = search_set.geometry(query.model)
    if geometry.left_out == len(search_set):
        return words_only, [_no_vectors_notice(search_set, query.model)]
    if geometry.width != len(query.vector):
        widths = f"{len(query.vector)} dimensions, and the store holds {geometry.width}"
        return words_only, [f"{_WORDS_ALONE} {query.model} gives {widths}. Run `memdeck reembed`."]
    if geometry.left_out:
        rows = counted(geometry.left_out, "memory")
        cause = f"no whole vector from {query.model}"
        return query, [f"{rows} matched by words alone, having {cause}. Run `memdeck reembed`."]
    return query, []


def read_queries(content: bytes, name: str) -> list[str]:
    """Return a query for each line of a file, so that the answers line up with the lines.

    Blank lines at the end are dropped. A file whose encoding could only be guessed is refused,
    because a misread query would quietly find the wrong memories.
    """
    if len(content) > MAX_QUERY_FILE_BYTES:
        limit = f"{MAX_QUERY_FILE_BYTES // 1_000_000} MB"
        raise BadInputError(f"{name} is over the limit of {limit}.", "Split it.")
    decoded = decode(content, name)
    if decoded.guessed:
        valid_start, _, _ = content.decode(errors="replace").partition("\N{REPLACEMENT CHARACTER}")
        line = valid_start.count("\n") + 1
        raise BadInputError(f"Line {line} of {name} is not UTF-8.", "Save it as UTF-8.")
    if "\0" in decoded.text:
        raise BadInputError(f"{name} is not UTF-8 text.", "Save it as UTF-8, one query a line.")
    text = decoded.text.rstrip()
    if not text:
        return []
    lines = _LINE_END.split(text, maxsplit=_MAX_QUERIES_IN_A_FILE)
    if len(lines) > _MAX_QUERIES_IN_A_FILE:
        limit = f"{_MAX_QUERIES_IN_A_FILE:,} queries"
        raise BadInputError(f"{name} is over the limit of {limit}.", "Split it.")
    return [line.strip() for line in lines]


def _unavailable_notice(deck: Deck) -> str:
    return f"{_WORDS_ALONE} {deck.agent.not_available('Search by meaning')}"


def _no_vectors_notice(search_set: SearchSet, model: str) -> str:
    stored_models = set(search_set.rows["embeddingModel"].unique().to_pylist())
    other_models = ", ".join(sorted(stored_models - {"", NOT_EMBEDDED, model}))
    aside = f" (the store has {one_line(other_models, 80)})" if other_models else ""
    return (
        f"{_WORDS_ALONE} No memory here has a whole vector from {model}{aside}. "
        "Choose another --embedder, or run `memdeck reembed`."
    )

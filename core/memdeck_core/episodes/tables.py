"""Reading the tables of episodes and facts, and giving their rows vectors.

While the embedder is down a row is stored without a vector, and a later job adds one.
"""

import time
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError, NotFoundError
from memdeck_core.models.embedder import canonical_model
from memdeck_core.store.arrow import Matrix, is_in, normalize, with_column
from memdeck_core.store.memories import resolve_id
from memdeck_core.store.tables.episodes import EPISODES, FACTS
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec

_ROWS_EMBEDDED_AT_A_TIME = 64


# Rows


def rows_where(deck: Deck, spec: TableSpec, **filters: str | None) -> pa.Table:
    """Return a table's rows that have these values. A filter that is None lets every row pass."""
    return matching(deck.store.snapshot(spec).read(), **filters)


def matching(rows: pa.Table, **filters: str | None) -> pa.Table:
    """Return those of `rows` that have these values, as `rows_where` does."""
    for column, value in filters.items():
        if value is not None:
            rows = rows.filter(is_in(rows[column], [value]))
    return rows


def rows_with_ids(
    deck: Deck, spec: TableSpec, ids: Iterable[str], columns: Sequence[str] | None = None
) -> pa.Table:
    """Return a table's rows that have one of these ids."""
    rows = deck.store.snapshot(spec).read(columns)
    return rows.filter(is_in(rows["id"], ids))


def resolve_references(deck: Deck, references: Iterable[str]) -> dict[TableSpec, list[Row]]:
    """Return the episodes and the facts that have these ids or unambiguous prefixes."""
    tables = {spec: deck.store.snapshot(spec).read() for spec in (EPISODES, FACTS)}
    all_ids = pa.concat_tables(rows.select(["id"]) for rows in tables.values())["id"]
    try:
        ids = {resolve_id(reference, all_ids, "episode or fact") for reference in references}
    except NotFoundError as error:
        remedy = "`memdeck episodes list` and `memdeck facts list --all` show the ids."
        raise NotFoundError(error.cause, remedy) from None
    return {spec: rows.filter(is_in(rows["id"], ids)).to_pylist() for spec, rows in tables.items()}


def are_unchanged(deck: Deck, spec: TableSpec, shown: Sequence[Row]) -> bool:
    """Return whether these rows still exist with the texts that they had when a model saw them.

    While the model was answering, an erasure may have removed a row or cut words out of it.
    """
    stored = rows_with_ids(deck, spec, [row["id"] for row in shown]).to_pylist()
    by_id = {row["id"]: row for row in stored}
    for row in shown:
        current = by_id.get(row["id"])
        if current is None:
            return False
        if any(row[column] != current[column] for column in spec.text if column in row):
            return False
    return True


def set_column(deck: Deck, spec: TableSpec, ids: Sequence[str], column: str, value: object) -> None:
    """Give one column the same value in each of these rows, outside the journal."""
    if ids:
        table = deck.store.table(spec)
        table.rewrite(ids, lambda rows: with_column(rows, column, pa.repeat(value, rows.num_rows)))


def next_sequence() -> int:
    """Return a number that orders writes across processes, whatever the deck's clock says."""
    return time.time_ns()


# Vectors


def unit_vectors(deck: Deck, texts: Sequence[str]) -> Matrix | None:
    """Return the texts' vectors at length 1, or None if there is no embedder or it fails."""
    try:
        embedder = deck.embedder()
        return normalize(embedder.embed(texts)) if embedder and texts else None
    except ModelError:
        return None


def embedding_columns(deck: Deck, texts: Sequence[str]) -> list[Row]:
    """Return the vector and its model for each text, or no columns if it cannot be embedded."""
    vectors = unit_vectors(deck, texts)
    embedder = deck.embedder()
    if vectors is None or embedder is None:
        return [{} for _ in texts]
    model = canonical_model(embedder.model)
    return [{VECTOR: vector, "embeddingModel": model} for vector in vectors]


def rows_to_embed(deck: Deck, spec: TableSpec) -> list[Row]:
    """Return some rows that lack a vector of the present model, as after an outage or `reembed`."""
    rows = deck.store.snapshot(spec).read()
    if not rows.num_rows:
        return []
    embedder = deck.embedder()
    if embedder is None:
        return []
    models = pc.fill_null(rows["embeddingModel"], "")
    outdated = rows.filter(pc.not_equal(models, canonical_model(embedder.model)))
    return list(outdated.select(["id", "text"])[:_ROWS_EMBEDDED_AT_A_TIME].to_pylist())


def embed_missing(deck: Deck, spec: TableSpec) -> None:
    """Give vectors to the rows of `rows_to_embed`. Raise `ModelError` if the embedder is down."""
    rows = rows_to_embed(deck, spec)
    embedder = deck.embedder()
    if not rows or embedder is None:
        return
    model = canonical_model(embedder.model)
    vectors = normalize(embedder.embed([row["text"] for row in rows]))
    vector_of = {row["id"]: vector for row, vector in zip(rows, vectors, strict=True)}

    def with_vectors(stored: pa.Table) -> pa.Table:
        column = pa.array([vector_of[id_] for id_ in stored["id"].to_pylist()], VECTOR_TYPE)
        stored = with_column(stored, VECTOR, column)
        return with_column(stored, "embeddingModel", pa.repeat(model, stored.num_rows))

    with deck.store.writing():
        if are_unchanged(deck, spec, rows):
            deck.store.table(spec).rewrite(vector_of, with_vectors)

"""The vectors of episodes and facts. A row is stored without one, and gets it soon after."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.episodes.rows import unchanged
from memdeck_core.errors import ModelError
from memdeck_core.models.embedder import canonical_model, same_model
from memdeck_core.search.query import Query
from memdeck_core.store.arrow import Matrix, is_in, normalize, to_matrix
from memdeck_core.store.tables.spec import VECTOR, VECTOR_TYPE, Row, TableSpec

_ROWS_AT_A_TIME = 64


def unit_vectors(deck: Deck, texts: Sequence[str]) -> Matrix | None:
    """None if there is no embedder, or it fails."""
    try:
        embedder = deck.embedder()
        return normalize(embedder.embed(texts)) if embedder and texts else None
    except ModelError:
        return None


def embedding_columns(deck: Deck, texts: Sequence[str]) -> list[Row]:
    vectors, embedder = unit_vectors(deck, texts), deck.embedder()
    if vectors is None or embedder is None:
        return [{} for _ in texts]
    model = canonical_model(embedder.model)
    return [{VECTOR: vector, "embeddingModel": model} for vector in vectors]


def lacking_vectors(deck: Deck, spec: TableSpec) -> list[Row]:
    """Some rows that have no vector from the present model, as after an outage or `reembed`."""
    rows = deck.store.snapshot(spec).read()
    if not rows.num_rows or (embedder := deck.embedder()) is None:
        return []
    outdated = pc.not_equal(
        pc.fill_null(rows["embeddingModel"], ""), canonical_model(embedder.model)
    )
    found: list[Row] = rows.filter(outdated).select(["id", "text"])[:_ROWS_AT_A_TIME].to_pylist()
    return found


def embed_lacking(deck: Deck, spec: TableSpec) -> None:
    """Raises `ModelError` while the embedder is down."""
    if not (rows := lacking_vectors(deck, spec)) or (embedder := deck.embedder()) is None:
        return
    vectors = normalize(embedder.embed([row["text"] for row in rows]))
    by_id = {row["id"]: vector for row, vector in zip(rows, vectors, strict=True)}

    def embedded(found: pa.Table) -> pa.Table:
        column = pa.array([by_id[id_] for id_ in found["id"].to_pylist()], VECTOR_TYPE)
        model = pa.repeat(canonical_model(embedder.model), found.num_rows)
        rest = found.drop_columns([VECTOR, "embeddingModel"])
        return rest.append_column(VECTOR, column).append_column("embeddingModel", model)

    with deck.store.writing():
        if unchanged(deck, spec, rows):
            deck.store.table(spec).rewrite(by_id, embedded)


def cosines(rows: pa.Table, query: Query) -> Matrix:
    """With each row's vector; NaN where it is missing, or of another model."""
    found = np.full(rows.num_rows, np.nan, np.float32)
    if query.vector is None:
        return found
    models = pc.unique(rows["embeddingModel"]).drop_null().to_pylist()
    same = is_in(rows["embeddingModel"], [m for m in models if same_model(m, query.model)])
    fits = pc.equal(pc.fill_null(pc.list_value_length(rows[VECTOR]), 0), len(query.vector))
    usable = np.asarray(pc.and_(same, fits), bool)
    if usable.any():
        found[usable] = to_matrix(rows[VECTOR].filter(usable)) @ query.vector
    return found

"""The rows that the plugin searches, and how each matches a query, as the plugin reckons it."""

import math
import re
from collections import Counter, defaultdict
from functools import cached_property, lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray

from memdeck_core.search.postings import Scores
from memdeck_core.store.memories import Memories
from memdeck_core.store.snapshot import Snapshot

ROWS_IN_REACH = 1000
"""Of one scope. The plugin never searches the older ones."""

_TOKEN = re.compile(r"[\w-]+")
_K1, _B, _ASSUMED_LENGTH = 1.2, 0.75, 120
_LAST_SINGLE_UNIT = "\uffff"


def plugin_tokens(text: str) -> list[str]:
    """One character is too short, unless JavaScript counts it as two."""
    return [t for t in _TOKEN.findall(text.lower()) if len(t) > 1 or t > _LAST_SINGLE_UNIT]


@lru_cache(maxsize=8 * ROWS_IN_REACH)
def _token_counts(text: str) -> tuple[Counter[str], int]:
    """Kept by text, since a replay meets the same texts in version after version."""
    tokens = plugin_tokens(text)
    return Counter(tokens), len(tokens)


class PluginCorpus:
    """The visible rows of each scope in turn. An id with two rows is in it twice."""

    def __init__(self, memories: Memories, scopes: tuple[str, ...]) -> None:
        self._memories = memories
        self.scopes = scopes
        self.rows = pa.concat_tables(_reachable(memories.rows, scope) for scope in scopes)
        self.ids: list[str] = self.rows["id"].to_pylist()

    @classmethod
    def of(cls, memories: Memories, scopes: tuple[str, ...]) -> "PluginCorpus":
        known = memories.snapshot.derive(_corpora)
        if scopes not in known:
            known[scopes] = cls(memories, scopes)
        return known[scopes]

    def with_vectors(self, width: int) -> NDArray[np.intp]:
        """The places of the rows whose stored vector is this wide, whatever model made it."""
        matrix, _, present = self._vectors
        return np.flatnonzero(present & (matrix.shape[1] == width))

    def cosines(self, vector: ArrayLike) -> Scores:
        matrix, norms, _ = self._vectors
        query = np.asarray(vector, np.float64)
        # Unlike a matrix product, this gives equal rows equal scores, and so the same ties.
        dots = np.einsum("ij,j->i", matrix, query)
        scale = norms * np.linalg.norm(query)
        cosines: Scores = np.divide(dots, scale, out=np.zeros_like(dots), where=scale > 0)
        return cosines

    def word_scores(self, tokens: list[str]) -> Scores:
        """BM25, squeezed below 1. A token that the query repeats counts again."""
        wanted = set(tokens)
        found: dict[str, list[tuple[int, int, int]]] = defaultdict(list)
        for place, (counts, length) in enumerate(self._counts):
            for token in counts.keys() & wanted:
                found[token].append((place, counts[token], length))
        sums = np.zeros(len(self.ids))
        for token in filter(found.__contains__, tokens):
            places, tf, lengths = np.array(found[token]).T
            idf = math.log(1 + (len(sums) - len(places) + 0.5) / (len(places) + 0.5))
            damping = _K1 * (1 - _B + _B * lengths / _ASSUMED_LENGTH)
            sums[places] += idf * (tf * (_K1 + 1) / (tf + damping))
        return 1 - np.exp(-sums)

    @cached_property
    def _counts(self) -> list[tuple[Counter[str], int]]:
        return [_token_counts(text) for text in self.rows["text"].to_pylist()]

    @cached_property
    def _vectors(self) -> tuple[NDArray[np.float32], Scores, NDArray[np.bool_]]:
        matrix = self._memories.vectors_of(self.rows)
        known = np.isfinite(matrix)
        matrix[~known] = 0
        norms = np.sqrt(np.einsum("ij,ij->i", matrix, matrix, dtype=np.float64))
        return matrix, norms, np.asarray(known.any(axis=1))


def _corpora(snapshot: Snapshot) -> dict[tuple[str, ...], PluginCorpus]:
    return {}


def _reachable(rows: pa.Table, scope: str) -> pa.Table:
    rows = rows.select(
        ["id", "text", "scope", "category", "importance", "timestamp", "row"]
    ).filter(pc.and_(rows["visible"], pc.equal(rows["scope"], scope)))
    if rows.num_rows <= ROWS_IN_REACH:
        return rows
    return rows.take(np.argsort(-rows["timestamp"].to_numpy(), kind="stable")[:ROWS_IN_REACH])

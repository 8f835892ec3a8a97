"""Finding the memories closest to a text, with none of the boosts of the agent's ranking."""

import math
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.audit.model import BY_MEANING, BY_WORDS
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.embedder import same_model
from memdeck_core.store.arrow import Matrix, is_in, normalize
from memdeck_core.text.words import words

_MAX_TEXT_CHARS = 4000
_MAX_WORDS = 64


class TextMatcher:
    """Compares some texts with memories: by meaning if they can be embedded, or else by words."""

    def __init__(self, deck: Deck, texts: Sequence[str]) -> None:
        """Embed all the texts at once."""
        self._texts = [text[:_MAX_TEXT_CHARS] for text in texts]
        self._vectors = _embed(deck, self._texts)
        self.basis = BY_WORDS if self._vectors is None else BY_MEANING

    def closest(
        self,
        text_index: int,
        rows: pa.Table,
        vectors: Matrix,
        count: int,
        without: Collection[str] = (),
    ) -> list[str]:
        """Return the ids of the `count` rows that are closest to one of the texts, closest first.

        Rows with the same text count as one, so copies of the ids in `without` are left out too.
        """
        if not rows.num_rows:
            return []
        if self._vectors is None:
            scores = _shared_word_scores(self._texts[text_index], rows["text"])
        else:
            scores = _cosines(self._vectors[text_index], vectors)
        seen_texts = set(rows["text"].filter(is_in(rows["id"], without)).to_pylist())
        ids: list[str] = []
        for row in np.argsort(-scores, kind="stable").tolist():
            if len(ids) == count or scores[row] <= 0:
                break
            memory_id = rows["id"][row].as_py()
            text = rows["text"][row].as_py()
            if text not in seen_texts and memory_id not in ids:
                seen_texts.add(text)
                ids.append(memory_id)
        return ids


def _embed(deck: Deck, texts: list[str]) -> Matrix | None:
    """Return the texts' vectors, or None if none can be had that compare with the stored ones."""
    memories = deck.memories()
    try:
        embedder = deck.embedder() if texts else None
        if embedder is None or not same_model(memories.model or "", embedder.model):
            return None
        vectors = embedder.embed(texts)
    except ModelError:
        return None
    return vectors if vectors.shape[1] == memories.snapshot.vectors.width else None


def _cosines(vector: Matrix, matrix: Matrix) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        scores = normalize(matrix) @ normalize(vector)
    return np.where(np.isfinite(scores), scores, 0.0)


def _shared_word_scores(text: str, candidates: pa.ChunkedArray) -> NDArray[np.float64]:
    """Score each candidate by the words of `text` that it holds. A rarer word counts for more."""
    distinct_words = list(dict.fromkeys(words(text.lower(), shortest=3)))
    lowered = pc.utf8_lower(candidates)
    scores = np.zeros(len(candidates))
    for word in distinct_words[:_MAX_WORDS]:
        matches = np.flatnonzero(pc.match_substring(lowered, word))
        if len(matches):
            scores[matches] += math.log(1 + len(candidates) / len(matches))
    return scores

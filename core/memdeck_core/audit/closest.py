"""The memories closest to a text, with none of the boosts that the plugin's ranking applies."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from memdeck_core.audit.model import BY_MEANING, BY_WORDS
from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.embedder import same_model
from memdeck_core.store.arrow import Matrix, normalize

_LONGEST_TEXT = 4000
_MOST_TERMS = 64
# Chinese has no spaces, so overlapping pairs of its characters stand in for words.
_TERM = re.compile(r"(?=([\u3400-\u9fff]{2}))|([^\W\u3400-\u9fff]{3,})")


class Probes:
    """Texts to compare with memories: by meaning if they can be embedded, or else by words."""

    def __init__(self, deck: Deck, texts: Sequence[str]) -> None:
        self._texts = [text[:_LONGEST_TEXT] for text in texts]
        self._vectors = _embedded(deck, self._texts)
        self.basis = BY_WORDS if self._vectors is None else BY_MEANING

    def closest(
        self,
        probe: int,
        rows: pa.Table,
        vectors: Matrix,
        count: int,
        without: Collection[str] = (),
    ) -> list[str]:
        """Ids from `rows`, closest first. Copies of a text, or of one left out, count as one."""
        if not rows.num_rows:
            return []
        if self._vectors is None:
            scores = _shared_words(self._texts[probe], rows["text"])
        else:
            scores = _cosines(self._vectors[probe], vectors)
        left_out = pc.is_in(rows["id"], pa.array(list(without), pa.string()))
        seen = set(rows["text"].filter(left_out).to_pylist())
        found: list[str] = []
        for place in np.argsort(-scores, kind="stable").tolist():
            if len(found) == count or scores[place] <= 0:
                break
            memory_id, text = rows["id"][place].as_py(), rows["text"][place].as_py()
            if text not in seen and memory_id not in found:
                seen.add(text)
                found.append(memory_id)
        return found


def _embedded(deck: Deck, texts: list[str]) -> Matrix | None:
    memories = deck.memories()
    try:
        embedder = deck.embedder() if texts else None
        if embedder is None or not same_model(memories.model or "", embedder.model):
            return None
        vectors = embedder.embed(texts)
    except ModelError:
        return None
    return vectors if vectors.shape[1] == memories.snapshot.vector_width else None


def _cosines(vector: Matrix, matrix: Matrix) -> NDArray[np.float64]:
    with np.errstate(all="ignore"):
        scores = normalize(matrix) @ normalize(vector)
    return np.where(np.isfinite(scores), scores, 0.0)


def _shared_words(text: str, texts: pa.ChunkedArray) -> NDArray[np.float64]:
    """Each shared term counts for more the rarer it is."""
    terms = dict.fromkeys(pair or word for pair, word in _TERM.findall(text.lower()))
    lowered, scores = pc.utf8_lower(texts), np.zeros(len(texts))
    for term in list(terms)[:_MOST_TERMS]:
        if (holds := np.asarray(pc.match_substring(lowered, term))).any():
            scores += holds * math.log(1 + len(texts) / holds.sum())
    return scores

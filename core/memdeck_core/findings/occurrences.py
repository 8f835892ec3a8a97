"""Which texts hold which of many terms, in one pass over the texts."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
from ahocorasick_rs import AhoCorasick

from memdeck_core.progress import Progress
from memdeck_core.store.arrow import RowIndices

_TEXTS_BETWEEN_REPORTS = 2048


def holders(
    texts: pa.ChunkedArray, terms: Iterable[str], progress: Progress
) -> dict[str, RowIndices]:
    """For each term, the places of the texts of which it is a part. No term is empty."""
    if not (wanted := list(set(terms))):
        return {}
    matcher, found = AhoCorasick(wanted), [list[int]() for _ in wanted]
    for start in range(0, len(texts), _TEXTS_BETWEEN_REPORTS):
        progress("Reading texts", start, len(texts))
        for place, text in enumerate(texts.slice(start, _TEXTS_BETWEEN_REPORTS).to_pylist(), start):
            matches = matcher.find_matches_as_indexes(text or "", overlapping=True)
            for term in {match[0] for match in matches}:
                found[term].append(place)
    return {term: np.array(places, np.intp) for term, places in zip(wanted, found, strict=True)}

"""Noticing that a user has typed out what the store already held. It needs no embedder."""

import re
from collections import Counter, defaultdict
from functools import lru_cache

import pyarrow as pa
import Stemmer

from memdeck_core.health.proxies.wording import is_question, sentences
from memdeck_core.text.words import HAN, vocabulary

_FEWEST_SHARED = 4
_OF_THE_SENTENCE, _OF_THE_MEMORY = 0.6, 0.3
_NEWEST_MEMORIES = 5000

_TERM = re.compile(rf"(?=([{HAN}]{{2}}))|([^\W_{HAN}]+)")
_FILLER = vocabulary(
    "a an the and or but if so of to in on at by for from with as is are was were be been it its "
    "this that these those we i you our my your they them there here do does did have has had "
    "will would can could should please just also again all any s t"
)


@lru_cache(maxsize=4 * _NEWEST_MEMORIES)
def _terms(text: str) -> frozenset[str]:
    """Stemmed words, and each pair of neighbouring Chinese characters."""
    found = (pair or word for pair, word in _TERM.findall(text.lower()))
    words = [word for word in found if word not in _FILLER]
    return frozenset(Stemmer.Stemmer("english", 0).stemWords(words))


class Stored:
    """The memories within a scope's reach, by their words."""

    def __init__(self, rows: pa.Table) -> None:
        rows = rows.select(["id", "text", "timestamp"]).sort_by([("timestamp", "descending")])
        self._rows = rows.slice(0, _NEWEST_MEMORIES).to_pylist()
        self._terms = [_terms(row["text"]) for row in self._rows]
        self._holding = defaultdict(list)
        for place, terms in enumerate(self._terms):
            for term in terms:
                self._holding[term].append(place)

    def restated_by(self, message: str, before: int) -> str | None:
        """The id of a memory from before then that one of the message's statements mostly is."""
        for sentence in sentences(message):
            if is_question(sentence) or len(terms := _terms(sentence)) < _FEWEST_SHARED:
                continue
            shared = Counter(place for term in terms for place in self._holding.get(term, ()))
            least = max(_FEWEST_SHARED, _OF_THE_SENTENCE * len(terms))
            alike = [place for place, count in shared.items() if count >= least]
            for place in sorted(alike, key=lambda place: (-shared[place], place)):
                row, size = self._rows[place], len(self._terms[place])
                if row["timestamp"] < before and shared[place] >= _OF_THE_MEMORY * size:
                    return str(row["id"])
        return None

"""What a learned ranker knows of each row of a corpus before any query is asked."""

import threading
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.clock import DAY
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.dates import Days
from memdeck_core.search.neighbours import Sessions
from memdeck_core.search.postings import Places, Scores, WordIndex

_HEADING = r"^\s*(?P<heading>[^:\n.!?]{1,40}):\s"
_TIME_WORDS = (
    r"(?i)\b(yesterday|today|tonight|tomorrow|ago|recently|since|(last|next|this|past) "
    r"(\w+ )?(night|week|weekend|month|year|spring|summer|autumn|fall|winter)|last (mon|tues?|wed|"
    r"thu|fri|sat|sun)|(mon|tues|wednes|thurs|fri|satur|sun)day|years?|months?|(19|20)\d\d)\b"
)
_PATTERNS = {
    "tells a time": _TIME_WORDS,
    "asks": r"[?？]",
    "ends in a question": r"[?？]\s*$",
}
_COUNTED = {
    "first person": r"(?i)\b(i|my|me|we|our)\b",
    "second person": r"(?i)\b(you|your)\b",
    "names": r"[a-z,] [\"']?[A-Z][a-z]",
}


class Traits:
    def __init__(self, rows: pa.Table, sessions: Sessions) -> None:
        self._rows = rows
        self.previous = sessions.previous
        """The place of the row before, in the same session, or -1."""
        self.next = sessions.next

    @cached_property
    def session(self) -> Places:
        """A number from 0 that the rows of one session share."""
        first = np.where(self.previous < 0, np.arange(len(self.previous)), self.previous)
        while ((further := first[first]) != first).any():
            first = further
        return np.unique(first, return_inverse=True)[1]

    @cached_property
    def days(self) -> Days:
        days: Days = (
            (self._rows["timestamp"].to_numpy() // DAY).clip(0, 1e6).astype("datetime64[D]")
        )
        return days

    @cached_property
    def headings(self) -> WordIndex:
        """Over what stands before a leading colon: a speaker, a component or a topic."""
        found = pc.struct_field(pc.extract_regex(self._rows["text"], _HEADING), "heading")
        return WordIndex(pc.fill_null(found, ""))

    @cached_property
    def of_text(self) -> dict[str, Scores]:
        texts = self._rows["text"]
        matched = {n: pc.match_substring_regex(texts, p) for n, p in _PATTERNS.items()}
        counted = {n: pc.count_substring_regex(texts, p) for n, p in _COUNTED.items()}
        length = np.log1p(np.asarray(pc.utf8_length(texts), np.float64))
        return {
            **{name: np.asarray(column, np.float64) for name, column in matched.items()},
            **{name: np.log1p(np.asarray(n, np.float64).clip(0, 8)) for name, n in counted.items()},
            "length": (length - np.median(length)).clip(-2, 1),
            "opens a session": (self.previous < 0).astype(np.float64),
        }


_known: WeakKeyDictionary[Corpus, Traits] = WeakKeyDictionary()
_lock = threading.Lock()


def traits_of(corpus: Corpus) -> Traits:
    with _lock:
        if corpus not in _known:
            _known[corpus] = Traits(corpus.rows, corpus.sessions)
        return _known[corpus]

"""Deciding which memories are relevant to a query, that is, good enough to inject.

Each row's evidence is its similarity to the query, plus a little for shared words, less a penalty
if the query names something that no memory mentions. The scope has an answer if the best
evidence passes a threshold, which is measured on the scope's own vectors.
"""

import re
from dataclasses import dataclass

import numpy as np

from memdeck_core.search.filters import Mask
from memdeck_core.search.steering import only_steers
from memdeck_core.search.vector_space import Geometry
from memdeck_core.search.word_index import Scores, WordMatch
from memdeck_core.text.words import identifiers, sentences, terms, vocabulary, whole_words

_EVIDENCE_OF_WORDS = 0.1
_EVIDENCE_OF_UNSPACED_WORDS = 0.4
_EVIDENCE_OF_IDENTIFIERS = 0.15

_USUAL_CLOSENESS = 0.32
_CLOSENESS_RANGE = (0.29, 0.35)
"""Between these, the threshold rises with how close a memory is to its nearest neighbour."""
_USUAL_TERM_COUNT = 3
_TERM_COUNT_RANGE = (2, 4)
_THRESHOLD_PER_TERM = 0.02
"""One shared idea brings a short query close to a memory, so that has to come closer."""
_CLOSE_CALL = 0.14
"""Vectors cannot tell which of two rows this near to each other holds the answer."""

_PENALTY_IN_A_QUESTION = 0.4
_PENALTY_IN_A_TASK = 0.13
"""A task or a proposal, such as "Can I use Tailwind?", brings new names that old rules apply to."""
_ASKS_FOR_A_FACT = re.compile(
    r"(?is)\b(what|how|where|which|why|who|when)\b|^(is|are|do|does|did|have|has)\b"
    r"|^(?!can|could|should|shall|may|would).*[?？]"
)
_WORDS_IN_A_QUESTION = 8
"""In a longer prompt a name is less likely to be the subject, so its penalty fades."""
_MAX_CHARS_FOR_NAMES = 1000
_SIGN_OF_A_NAME = re.compile(r"[A-Z\d_]|[.:]\w|[^\x00-\x7f]")
_NOT_A_NAME = re.compile(r"[A-Z]{1,4}s?|\d{1,2}|(19|20)\d\d")
"""These are small numbers, years, and acronyms such as CI, which often stand for a known thing."""
_CALENDAR_WORDS = vocabulary(
    "Monday Tuesday Wednesday Thursday Friday Saturday Sunday January February March April May "
    "June July August September October November December"
)
_GERMAN = re.compile(r"(?i)\b(der|das|ist|sind|wie|wir|ich|und|nicht|wo|welche[rsnm]?|eine?)\b")


@dataclass(frozen=True)
class Thresholds:
    """What it takes for a memory to be relevant. `scoring.Weights` describes each number."""

    meaning: float
    words: float
    words_alone: float


@dataclass(frozen=True)
class Likeness:
    """How like the query each row is by its vector."""

    similarity: Scores
    """This is NaN for a row whose vector cannot be compared."""
    geometry: Geometry


def relevant_rows(
    text: str, words: WordMatch, unspaced: float, likeness: Likeness | None, thresholds: Thresholds
) -> Mask:
    """Tell which rows are relevant. `unspaced` is the query's share of unspaced script."""
    has_the_words = words.coverage >= thresholds.words
    if only_steers(text):
        # A lone word, such as "retry", may be a keyword that somebody is looking up.
        return has_the_words & (len(text.split()) == 1)

    penalty = _penalty_for_names(text, words)
    is_enough_alone = words.coverage - penalty >= thresholds.words_alone
    is_enough_alone |= words.identifiers >= 0.5
    if likeness is None:
        return has_the_words | is_enough_alone

    evidence = likeness.similarity + _evidence_of_words(words, unspaced) - penalty
    is_compared = ~np.isnan(evidence)
    if not likeness.geometry.is_calibrated:
        evidence[words.coverage == 0] = np.nan
    threshold = thresholds.meaning + _allowance_for_chance(likeness.geometry, words.term_count)
    best = np.fmax.reduce(evidence, initial=-np.inf)
    if best >= threshold:
        threshold = min(threshold, best - _CLOSE_CALL)
    return has_the_words | np.where(is_compared, evidence >= threshold, is_enough_alone)


def _evidence_of_words(words: WordMatch, unspaced: float) -> Scores:
    coverage_weight = _EVIDENCE_OF_WORDS * words.known + _EVIDENCE_OF_UNSPACED_WORDS * unspaced
    return coverage_weight * words.coverage + _EVIDENCE_OF_IDENTIFIERS * words.identifiers


def _allowance_for_chance(geometry: Geometry, term_count: int) -> float:
    """Return how much closer than usual this query would come to some row by chance."""
    closeness = _within(_CLOSENESS_RANGE, geometry.closeness)
    missing_terms = _USUAL_TERM_COUNT - _within(_TERM_COUNT_RANGE, term_count)
    return closeness - _USUAL_CLOSENESS + _THRESHOLD_PER_TERM * missing_terms


def _within(bounds: tuple[float, float], value: float) -> float:
    lowest, highest = bounds
    return min(max(value, lowest), highest)


def _penalty_for_names(text: str, words: WordMatch) -> float:
    """Return what it costs that the query names a product or a code which is in no memory."""
    if not words.unknown_terms or len(text) > _MAX_CHARS_FOR_NAMES:
        return 0.0
    if not _SIGN_OF_A_NAME.search(text, 1):
        return 0.0
    if not any(_is_unknown(name, words.unknown_terms) for name in _names_in(text)):
        return 0.0
    penalty = _PENALTY_IN_A_QUESTION if _ASKS_FOR_A_FACT.search(text) else _PENALTY_IN_A_TASK
    return penalty * min(1, _WORDS_IN_A_QUESTION / len(text.split()))


def _names_in(text: str) -> list[str]:
    """Return the words that are written as a name or a code is."""
    names = []
    for sentence in sentences(text):
        written = whole_words(sentence)
        # Every noun has a capital in German, and every word in a title.
        capitals_tell = not (sentence.istitle() or sentence.isupper() or _GERMAN.search(sentence))
        for position, word in enumerate(written):
            if word.isalpha() and word.islower():
                continue
            if _NOT_A_NAME.fullmatch(word) or word in _CALENDAR_WORDS:
                continue
            letters = word if position else word[1:]
            has_capital = capitals_tell and letters != letters.lower()
            if has_capital or word.isdigit() or identifiers(word):
                names.append(word)
    return names


def _is_unknown(name: str, unknown_terms: frozenset[str]) -> bool:
    """Return whether no memory has the name. `OrderLine` is known if both of its parts are."""
    whole, *parts = terms(name) or [""]
    return whole in unknown_terms and (not parts or not unknown_terms.isdisjoint(parts))

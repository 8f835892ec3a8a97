"""A ranker is search's weights together with what tuning has learned on top of them.

What is learned is one weight for each feature that `features` computes. The features' names are
stored in rankers, so they must not change.
"""

import dataclasses
import hashlib
import json
import math
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from cachetools import cached
from numpy.typing import NDArray

from memdeck_core.clock import DAY
from memdeck_core.deck import Deck
from memdeck_core.errors import BadInputError
from memdeck_core.search.corpus import Corpus, SessionLinks
from memdeck_core.search.scoring import RowScores, Weights
from memdeck_core.search.vector_space import VectorSpace
from memdeck_core.search.word_index import Scores, WordIndex
from memdeck_core.store.arrow import RowIndices, normalize
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.memory_details import RANKERS
from memdeck_core.text.display import one_line
from memdeck_core.text.words import query_terms

UNTUNED = "untuned"
"""This names the ranker that has learned nothing, and the feature that is that ranker's score."""

_LOGIT_SPAN = 24.0
"""This is about the span of the cross-encoder's logits, so that the two blend on one scale."""
_MAX_WEIGHT = 1000
_WEIGHTS_THAT_ARE_SHARES = ("hyde", "reranker", "from_previous", "from_nearby")

_MAX_TERMS = 24
_LEADER_COUNT = 5
_MAX_DEVIATIONS = 8.0
_MIN_ROWS_FOR_STATISTICS = 40

_ASKS_WHEN = re.compile(r"(?i)^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b")
_HEADING = r"^\s*(?P<heading>[^:\n.!?]{1,40}):\s"
_TIME_WORDS = (
    r"(?i)\b(yesterday|today|tonight|tomorrow|ago|recently|since|(last|next|this|past) "
    r"(\w+ )?(night|week|weekend|month|year|spring|summer|autumn|fall|winter)|last (mon|tues?|wed|"
    r"thu|fri|sat|sun)|(mon|tues|wednes|thurs|fri|satur|sun)day|years?|months?|(19|20)\d\d)\b"
)
_MATCHED_PATTERNS = {
    "tells a time": _TIME_WORDS,
    "asks": r"[?？]",
    "ends in a question": r"[?？]\s*$",
}
_COUNTED_PATTERNS = {
    "first person": r"(?i)\b(i|my|me|we|our)\b",
    "second person": r"(?i)\b(you|your)\b",
    "names": r"[a-z,] [\"']?[A-Z][a-z]",
}

_MONTHS = "January February March April May June July August September October November December"
_MONTH_NUMBERS = {name[:3]: number for number, name in enumerate(_MONTHS.split(), 1)}
_MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in _MONTHS.split())
_ENGLISH_DATE = re.compile(
    rf"(?:\b(?P<before>\d\d?)(?:st|nd|rd|th)? ?(?:of )?|\b)(?P<month>{_MONTH})\b\.?"
    r"(?: (?P<after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,? ?(?:of )?(?P<year>\d{4})\b)?"
)
_ISO_DATE = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")
_DAYS_THAT_HALVE_NEARNESS = 4
_MAX_DATES = 8

Days = NDArray[np.datetime64]
Features = dict[str, Scores]


@dataclass(frozen=True)
class Surfacing:
    """These numbers decide when a memory is worth mentioning. See docs/guides/surfacing.md."""

    threshold: float = 0.25
    share_of_best: float = 0.8
    words: float = 0.2
    in_code: float = 0.1
    """This is added to the threshold where the context is source code."""
    linked: float = 0.1
    urgent: float = 0.05
    """How far above the threshold a memory with a pressing label becomes urgent."""


@dataclass(frozen=True)
class Ranker:
    """A ranker holds every number that tuning can change."""

    weights: Weights = field(default_factory=Weights)
    learned: Mapping[str, float] = field(default_factory=dict)
    """The weight of each feature. With none, search ranks by `weights` alone."""
    surfacing: Surfacing = field(default_factory=Surfacing)

    @property
    def name(self) -> str:
        """Return a short name that follows from the numbers."""
        if self == Ranker():
            return UNTUNED
        content = json.dumps(self.to_json(), sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:10]

    def rescore(
        self, corpus: Corpus, text: str, space: VectorSpace | None, scored: RowScores
    ) -> RowScores:
        """Reorder the rows by the learned weights. Which rows are relevant does not change."""
        if not self.learned:
            return scored
        logits = np.zeros(len(corpus))
        for name, values in features(corpus, text, space, scored).items():
            logits += self.learned.get(name, 0.0) * values
        scores = np.tanh((logits - logits.min()) / _LOGIT_SPAN)
        factors = {**scored.factors, "ranker": scores - scored.scores}
        return dataclasses.replace(scored, factors=factors)

    def to_json(self) -> dict[str, Any]:
        """Return the ranker as it is stored."""
        return {"schemaVersion": 1, **dataclasses.asdict(self)}

    @classmethod
    def from_json(cls, data: object) -> "Ranker":
        """Read a stored ranker, or raise `BadInputError`."""
        if not isinstance(data, dict) or data.get("schemaVersion") != 1 or "weights" not in data:
            raise BadInputError("That is not a ranker.", "`memdeck tune` writes one.")
        return cls(
            with_numbers(Weights(), _read_numbers(data, "weights")),
            _read_numbers(data, "learned"),
            with_numbers(Surfacing(), _read_numbers(data, "surfacing")),
        )


T = TypeVar("T", Weights, Surfacing)


def applied_ranker(deck: Deck) -> Ranker:
    """Return the ranker in effect. One that this version cannot read leaves search untuned."""
    return deck.store.snapshot(RANKERS).derive(_read_stored_ranker)


def with_numbers(section: T, values: Mapping[str, float]) -> T:
    """Replace some numbers, or raise `BadInputError` for one that search cannot work with."""
    current = dataclasses.asdict(section)
    changes: dict[str, Any] = {}
    for name, value in values.items():
        if name not in current:
            cause = f"There is no weight called '{one_line(name, 40)}'."
            raise BadInputError(cause, f"There are: {', '.join(current)}.")
        is_count = isinstance(current[name], int)
        lowest = 1 if is_count else 0
        highest = 1 if name in _WEIGHTS_THAT_ARE_SHARES else _MAX_WEIGHT
        if not lowest <= value <= highest:
            raise BadInputError(f"{name} cannot be {value}.", f"Give {lowest} to {highest}.")
        changes[name] = int(value) if is_count else float(value)
    return dataclasses.replace(section, **changes)


def features(corpus: Corpus, text: str, space: VectorSpace | None, scored: RowScores) -> Features:
    """Return the signals that a ranker weighs, for one query and every row of the corpus.

    Scores are given in standard deviations over the corpus, so that learned weights suit any
    model and any size of store.
    """
    traits = _traits_of(corpus)
    row_weights = corpus.row_weights
    terms = query_terms(text)[:_MAX_TERMS]
    in_heading = {term: traits.headings.match([term], set()).coverage for term in terms}
    in_text = {term: corpus.match([term], set()).coverage for term in terms}
    heading = np.max([np.zeros(len(corpus)), *in_heading.values()], axis=0)
    # A word that heads most of the rows that have it says whose row it is, not what it is about.
    topical_terms = [
        term for term in terms if in_heading[term] @ row_weights <= in_text[term] @ row_weights / 2
    ]
    topical_terms = topical_terms or terms

    words = _standardise(corpus.match(topical_terms, set()).bm25, row_weights)
    meaning = _standardise(_centred_cosines(scored.cosines, heading, row_weights), row_weights)
    match = _standardise(words + meaning, row_weights)
    near_day, near_month = date_nearness(text, traits.days)
    tells_a_time = traits.features["tells a time"]
    return {
        UNTUNED: _standardise(scored.scores, row_weights),
        "meaning": meaning,
        "words": words,
        "heading": heading,
        "named day": near_day,
        "named month": near_month,
        "time when asked": tells_a_time if _ASKS_WHEN.search(text) else np.zeros(len(corpus)),
        "like the leaders": _likeness_to_leaders(corpus, space, match + heading),
        **traits.features,
        **_coverage_features(traits, [in_text[term] for term in topical_terms], row_weights),
        **_neighbour_features(traits, match, meaning),
        "recency": _scale_to_one(scored.factors["recency"]),
        "importance": _scale_to_one(scored.factors["importance"]),
        "feedback": _scale_to_one(scored.factors["feedback"]),
    }


def date_nearness(query: str, days: Days) -> tuple[Scores, Scores]:
    """Return how near each day is to a day that the query names, and to a month, from 0 to 1."""
    near_day, near_month = np.zeros((2, len(days)))
    for year, month, day in _named_dates(query)[:_MAX_DATES]:
        try:
            date(year or 2000, month, day or 1)
        except ValueError:
            continue  # There is no such day, even in a leap year.
        years = days.astype("datetime64[Y]") if year is None else np.datetime64(f"{year:04}")
        months = years + np.timedelta64(month - 1, "M")
        first = months.astype("datetime64[D]") + np.timedelta64((day or 1) - 1, "D")
        last = first if day else (months + np.timedelta64(1, "M")).astype("datetime64[D]")
        days_early = (first - days).astype(float)
        days_late = (days - last).astype(float)
        # Things are mostly written down after they happen, so being early costs more.
        gap = np.maximum(0, np.maximum(3 * days_early, days_late))
        nearness = near_day if day else near_month
        np.maximum(nearness, 0.5 ** (gap / _DAYS_THAT_HALVE_NEARNESS), out=nearness)
    return near_day, near_month


def _read_stored_ranker(snapshot: Snapshot) -> Ranker:
    try:
        return Ranker.from_json(json.loads(snapshot.read()["rankerJson"][0].as_py()))
    except (IndexError, TypeError, ValueError, BadInputError):
        return Ranker()


def _read_numbers(data: dict[str, Any], key: str) -> dict[str, float]:
    values = data.get(key, {})
    if not isinstance(values, dict) or not all(map(_is_weight, values.values())):
        cause = f"{key} must hold only numbers, none beyond {_MAX_WEIGHT}."
        raise BadInputError(cause, "`memdeck tune` writes a ranker.")
    return values


def _is_weight(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) <= _MAX_WEIGHT and math.isfinite(value)


class _RowTraits:
    """This is what can be known about each row of a corpus before any query is asked."""

    def __init__(self, rows: pa.Table, sessions: SessionLinks) -> None:
        self._rows = rows
        self.previous = sessions.previous
        self.next = sessions.next

    @cached_property
    def session(self) -> RowIndices:
        """Return a number from 0 for each row, which the rows of one session share."""
        first_rows = np.where(self.previous < 0, np.arange(len(self.previous)), self.previous)
        while (first_rows[first_rows] != first_rows).any():
            first_rows = first_rows[first_rows]
        return np.unique(first_rows, return_inverse=True)[1]

    @cached_property
    def days(self) -> Days:
        """Return the day on which each row was written."""
        day_numbers = (self._rows["timestamp"].to_numpy() // DAY).clip(0, 1e6)
        days: Days = day_numbers.astype("datetime64[D]")
        return days

    @cached_property
    def headings(self) -> WordIndex:
        """Index what stands before a leading colon: a speaker, a component or a topic."""
        headings = pc.struct_field(pc.extract_regex(self._rows["text"], _HEADING), "heading")
        return WordIndex(pc.fill_null(headings, ""))

    @cached_property
    def features(self) -> Features:
        """Return the features that do not depend on the query."""
        texts = self._rows["text"]
        result: Features = {}
        for name, pattern in _MATCHED_PATTERNS.items():
            result[name] = np.asarray(pc.match_substring_regex(texts, pattern), np.float64)
        for name, pattern in _COUNTED_PATTERNS.items():
            counts = np.asarray(pc.count_substring_regex(texts, pattern), np.float64)
            result[name] = np.log1p(counts.clip(0, 8))
        log_lengths = np.log1p(np.asarray(pc.utf8_length(texts), np.float64))
        result["length"] = (log_lengths - np.median(log_lengths)).clip(-2, 1)
        result["opens a session"] = (self.previous < 0).astype(np.float64)
        return result


@cached(WeakKeyDictionary[Corpus, _RowTraits](), key=lambda corpus: corpus, lock=threading.Lock())
def _traits_of(corpus: Corpus) -> _RowTraits:
    """Return the corpus's traits, which are kept for as long as the corpus is."""
    return _RowTraits(corpus.rows, corpus.sessions)


def _neighbour_features(traits: _RowTraits, match: Scores, meaning: Scores) -> Features:
    """Return how well the rows around each row match the query."""
    good_match = match.clip(min=0)
    before = _values_at(good_match, traits.previous)
    after = _values_at(good_match, traits.next)
    follows_question = _values_at(traits.features["asks"], traits.previous)
    session = traits.session
    session_best = np.zeros(session.max() + 1)
    np.maximum.at(session_best, session, good_match)
    session_meaning = np.bincount(session, meaning) / np.bincount(session)
    return {
        "previous": before,
        "next": after,
        "two before": _values_at(before, traits.previous),
        "two after": _values_at(after, traits.next),
        "follows a question": follows_question,
        "answers a match": follows_question * before,
        "matches but asks": traits.features["ends in a question"] * good_match,
        "best of session": session_best[session],
        "session meaning": session_meaning[session],
    }


def _coverage_features(traits: _RowTraits, terms: list[Scores], row_weights: Scores) -> Features:
    """Return the share of the query in each row, in the rows near it, and in its session.

    `terms` has an array for each term, which is 1 for the rows that contain the term.
    """
    alone, nearby, in_session = np.zeros((3, len(row_weights)))
    total_rarity = 0.0
    for has_term in terms:
        row_count = has_term @ row_weights
        if not row_count:
            continue
        rarity = float(np.log1p(row_weights.sum() / row_count))
        before = _values_at(has_term, traits.previous)
        two_before = _values_at(before, traits.previous)
        after = _values_at(has_term, traits.next)
        session_has_term = np.bincount(traits.session, has_term) > 0
        alone += rarity * has_term
        nearby += rarity * np.max((has_term, before, two_before, after), axis=0)
        in_session += np.where(session_has_term[traits.session], rarity, 0.0)
        total_rarity += rarity
    total_rarity = total_rarity or 1.0
    return {
        "coverage": alone / total_rarity,
        "nearby coverage": nearby / total_rarity,
        "session coverage": in_session / total_rarity,
    }


def _centred_cosines(cosines: Scores, heading: Scores, row_weights: Scores) -> Scores:
    """Take off what the rows under a named heading, and the other rows, have in common anyway."""
    centred = cosines.copy()
    if len(cosines) >= _MIN_ROWS_FOR_STATISTICS:
        has_cosine = ~np.isnan(cosines)
        for group in (has_cosine & (heading > 0), has_cosine & (heading == 0)):
            if group.any():
                reference = group if group.sum() > _LEADER_COUNT else has_cosine
                centred[group] -= np.average(cosines[reference], weights=row_weights[reference])
    return np.nan_to_num(centred)


def _likeness_to_leaders(corpus: Corpus, space: VectorSpace | None, match: Scores) -> Scores:
    """Return how like each row is to what sets the best matches apart from typical rows."""
    if space is None or np.count_nonzero(space.usable) < 4 * _LEADER_COUNT:
        return np.zeros(len(corpus))
    usable = np.flatnonzero(space.usable)
    leaders = usable[np.argsort(-match[usable], kind="stable")[:_LEADER_COUNT]]
    typical = usable[corpus.typical[usable]] if corpus.typical[usable].any() else usable
    sample = typical[:: max(1, len(typical) // 200)]
    leaders_mean = normalize(space.vectors_at(leaders)).mean(axis=0)
    typical_mean = normalize(space.vectors_at(sample)).mean(axis=0)
    cosines = space.cosines(leaders_mean - typical_mean)
    return _standardise(np.nan_to_num(cosines), corpus.row_weights)


class _NamedDate(NamedTuple):
    """This is a day or a month that a query names."""

    year: int | None
    month: int
    day: int | None


def _named_dates(query: str) -> list[_NamedDate]:
    """Return the days and months that a query names, in ISO 8601 or in English."""
    dates = []
    for year, month, day in _ISO_DATE.findall(query):
        dates.append(_NamedDate(int(year), int(month), int(day) if day else None))
    for match in _ENGLISH_DATE.finditer(query):
        day = match["before"] or match["after"]
        year = match["year"]
        if day or year or match.start():  # Otherwise it may be the verb: "May I".
            month = _MONTH_NUMBERS[match["month"][:3]]
            dates.append(_NamedDate(int(year) if year else None, month, int(day) if day else None))
    return dates


def _values_at(values: Scores, links: RowIndices) -> Scores:
    """Return the value of the row that each row links to, or 0 if it links to none."""
    return np.where(links < 0, 0.0, values[links])


def _scale_to_one(values: Scores) -> Scores:
    return values / (np.abs(values).max() or 1)


def _standardise(values: Scores, row_weights: Scores) -> Scores:
    """Return the values in standard deviations from their mean.

    A small corpus is padded with rows that match nothing, or any gap in it would look large.
    """
    padding = (0, max(0, _MIN_ROWS_FOR_STATISTICS - len(values)))
    padded = np.pad(values, padding)
    padded_weights = np.pad(row_weights, padding, constant_values=1)
    mean = np.average(padded, weights=padded_weights)
    deviation = np.sqrt(np.average((padded - mean) ** 2, weights=padded_weights))
    standardised: Scores = (values - mean) / (deviation or 1)
    return standardised.clip(-_MAX_DEVIATIONS, _MAX_DEVIATIONS)

"""The signals that a learned ranker weighs, for every row of a corpus and one query."""

import re

import numpy as np

from memdeck_core.search.corpus import Corpus
from memdeck_core.search.dates import nearness
from memdeck_core.search.postings import Places, Scores
from memdeck_core.search.scoring import Scored
from memdeck_core.search.space import Space
from memdeck_core.search.terms import query_terms
from memdeck_core.search.traits import Traits, traits_of
from memdeck_core.store.arrow import normalize

UNTUNED = "untuned"
"""The feature that is the score which search would give without a ranker."""

_ASKS_WHEN = re.compile(r"(?i)^\W*when\b|\bhow long\b|\b(?:what|which) (?:year|month|day|date)\b")
_MOST_TERMS = 24
_LEADERS = 5
_FARTHEST = 8.0
_FEWEST_ROWS = 40

Features = dict[str, Scores]


def features(corpus: Corpus, text: str, space: Space | None, scored: Scored) -> Features:
    """Scores are in standard deviations over the corpus, so weights suit any model and size."""
    traits, terms = traits_of(corpus), query_terms(text)
    in_headings = {t: traits.headings.match([t], set()).coverage for t in terms[:_MOST_TERMS]}
    heading = np.max([np.zeros(len(corpus)), *in_headings.values()], axis=0)
    # A word that heads most of the rows that hold it says whose row it is, not what it is about.
    holders = {t: corpus.match([t], set()).coverage for t in in_headings}
    counts = corpus.stands_for
    topical = [t for t in holders if in_headings[t] @ counts <= holders[t] @ counts / 2]
    topical = topical or list(holders)
    words = _standard(corpus.match(topical, set()).bm25, counts)
    meaning = _standard(_centred_cosines(scored, heading, counts), counts)
    match = _standard(words + meaning, counts)
    to_day, to_month = nearness(text, traits.days)
    own = traits.of_text
    return {
        UNTUNED: _standard(scored.scores, counts),
        "meaning": meaning,
        "words": words,
        "heading": heading,
        "named day": to_day,
        "named month": to_month,
        "time when asked": own["tells a time"] * bool(_ASKS_WHEN.search(text)),
        "like the leaders": _like_the_leaders(corpus, space, match + heading),
        **own,
        **_coverage(traits, [holders[term] for term in topical], counts),
        **_of_neighbours(traits, match, meaning),
        **{name: _spread(scored, name) for name in ("recency", "importance", "feedback")},
    }


def _of_neighbours(traits: Traits, match: Scores, meaning: Scores) -> Features:
    good, session = match.clip(min=0), traits.session
    before, after = _at(good, traits.previous), _at(good, traits.next)
    was_asked = _at(traits.of_text["asks"], traits.previous)
    best = np.zeros(session.max() + 1)
    np.maximum.at(best, session, good)
    return {
        "previous": before,
        "next": after,
        "two before": _at(before, traits.previous),
        "two after": _at(after, traits.next),
        "follows a question": was_asked,
        "answers a match": was_asked * before,
        "matches but asks": traits.of_text["ends in a question"] * good,
        "best of session": best[session],
        "session meaning": (np.bincount(session, meaning) / np.bincount(session))[session],
    }


def _coverage(traits: Traits, holders: list[Scores], counts: Scores) -> Features:
    """The share of the query that a row holds alone, with the rows near it, and in its session."""
    alone, near, whole = np.zeros((3, len(traits.previous)))
    total = 0.0
    for held in holders:
        if not (rows := held @ counts):
            continue
        rarity = float(np.log1p(counts.sum() / rows))
        before = _at(held, traits.previous)
        around = (held, before, _at(before, traits.previous), _at(held, traits.next))
        alone += rarity * held
        near += rarity * np.max(around, axis=0)
        whole += rarity * (np.bincount(traits.session, held) > 0)[traits.session]
        total += rarity
    shares = {"coverage": alone, "nearby coverage": near, "session coverage": whole}
    return {name: share / (total or 1) for name, share in shares.items()}


def _centred_cosines(scored: Scored, heading: Scores, counts: Scores) -> Scores:
    """Less what the rows under a named heading, and the others, have in common anyway."""
    cosines = scored.cosines.copy()
    for group in (heading > 0, heading == 0) if len(cosines) >= _FEWEST_ROWS else ():
        if (known := group & ~np.isnan(cosines)).sum() > _LEADERS:
            cosines[known] -= np.average(cosines[known], weights=counts[known])
        elif known.any():
            taken = ~np.isnan(scored.cosines)
            cosines[known] -= np.average(scored.cosines[taken], weights=counts[taken])
    return np.nan_to_num(cosines)


def _like_the_leaders(corpus: Corpus, space: Space | None, match: Scores) -> Scores:
    """How like each row is to what sets the best matches apart from the next best."""
    if space is None or (usable := np.flatnonzero(space.usable)).size < 4 * _LEADERS:
        return np.zeros(len(corpus))
    leaders = usable[np.argsort(-match[usable], kind="stable")[:_LEADERS]]
    typical = usable[corpus.typical[usable]] if corpus.typical[usable].any() else usable
    others = typical[:: max(1, len(typical) // 200)]
    ours, usual = (normalize(space.vectors_at(places)).mean(axis=0) for places in (leaders, others))
    return _standard(np.nan_to_num(space.cosines(ours - usual)), corpus.stands_for)


def _spread(scored: Scored, factor: str) -> Scores:
    values = scored.factors[factor]
    return values / (np.abs(values).max() or 1)


def _at(values: Scores, places: Places) -> Scores:
    return np.where(places < 0, 0.0, values[places])


def _standard(values: Scores, counts: Scores) -> Scores:
    """A small corpus is filled up with rows that match nothing, or any gap would look large."""
    filling = (0, max(0, _FEWEST_ROWS - len(values)))
    filled, counts = np.pad(values, filling), np.pad(counts, filling, constant_values=1)
    mean = np.average(filled, weights=counts)
    deviation = np.sqrt(np.average((filled - mean) ** 2, weights=counts))
    standard: Scores = (values - mean) / (deviation or 1)
    return standard.clip(-_FARTHEST, _FARTHEST)

"""Choosing, from what the indexes say, the rows of a large reach that are worth scoring."""

from collections.abc import Mapping, Sequence

import numpy as np

from memdeck_core.search.filters import Mask
from memdeck_core.search.indexed import Holders, IndexedReach
from memdeck_core.search.postings import Places, Scores, rarity
from memdeck_core.search.query import Query
from memdeck_core.search.scoring import Meaning, score, word_weight
from memdeck_core.search.shortlist import Shortlist
from memdeck_core.search.terms import (
    identifiers,
    query_terms,
    spellings,
    unspaced_share,
    words_in,
)
from memdeck_core.search.weights import Weights

NEAREST = 2000
"""Rows that the vector index is asked for."""
CANDIDATES = 400
"""Rows whose text and vector are read, of the most promising."""

_MOST_TERMS_LOOKED_UP = 48
_FEW_ENOUGH_TO_READ = 1000


def shortlist(
    reach: IndexedReach, queries: Sequence[Query], wanted: Mask, limit: int, weights: Weights
) -> Shortlist:
    """For the best `limit` of the wanted rows. A query has a vector only if that can be used."""
    holders = _looked_up(reach, queries)
    listed = Shortlist(reach, [], holders)
    if np.count_nonzero(wanted) <= _FEW_ENOUGH_TO_READ:
        chosen = [np.flatnonzero(wanted)]
    else:
        chosen = [_promising(reach, query, holders, wanted, limit, weights) for query in queries]
    listed = listed.widened(np.concatenate(chosen))
    return listed.widened(_beside_the_best(listed, queries[0], wanted, limit, weights))


def newest(reach: IndexedReach, wanted: Mask, limit: int) -> Shortlist:
    places = np.flatnonzero(wanted)
    order = np.argsort(reach.rows["timestamp"].to_numpy()[places], kind="stable")
    return Shortlist(reach, [], {}).widened(places[order[-limit:]])


def _looked_up(reach: IndexedReach, queries: Sequence[Query]) -> dict[str, Holders]:
    """Of a long query, the terms that are rarest in the sample."""
    spelled = {term: word for query in queries for term, word in spellings(query.text).items()}
    rarest = sorted(spelled, key=lambda term: len(reach.sample_words.holding(term)))
    chosen = {term: spelled[term] for term in rarest[:_MOST_TERMS_LOOKED_UP]}
    # A vector finds the memory that has a word only inside a name, and costs no pass over texts.
    return reach.holders(chosen, in_names=any(query.vector is None for query in queries))


def _promising(
    reach: IndexedReach,
    query: Query,
    holders: Mapping[str, Holders],
    wanted: Mask,
    limit: int,
    weights: Weights,
) -> Places:
    """By an estimate of the score, and by each channel alone in case the estimate errs."""
    terms, count = query_terms(query.text), CANDIDATES + 4 * limit
    words, known = _word_estimate(len(reach), terms, holders)
    words *= wanted
    chosen = [_best(words, count // 4)]
    spelled = {term: word for term, word in spellings(query.text).items() if term in holders}
    if any(not len(holders[term].places) for term in spelled):  # The estimate leaves those out.
        chosen.append(reach.best_matches(spelled, wanted, count // 4))
    for code in identifiers(query.text) & holders.keys():
        chosen.append(holders[code].places[_best(words[holders[code].places], limit)])
    if query.vector is None:
        return np.concatenate([*chosen, _best(words, count)])
    geometry = reach.geometry(query.model)
    rough = reach.nearest(query.vector, query.model, wanted, NEAREST + 4 * limit)
    closest = _best(np.nan_to_num(rough + 2), NEAREST + 4 * limit)
    # A row that the index did not name is at most as close as the last that it did.
    at_most = np.fmax(rough, rough[closest[-1]] if len(closest) else 0.0)
    estimate = weights.meaning * geometry.similarity(at_most)
    estimate += word_weight(geometry, known, unspaced_share(terms), weights) * words
    named = (words > 0) | ~np.isnan(rough)
    best = _best((estimate - estimate.min() + 1) * named, count)
    return np.concatenate([*chosen, closest[: count // 4], best])


def _word_estimate(
    rows: int, terms: list[str], holders: Mapping[str, Holders]
) -> tuple[Scores, float]:
    """As `WordMatch.bm25` and `WordMatch.known`, from the text index alone."""
    estimate, whole, known = np.zeros(rows), 0.0, 0.0
    for term in filter(holders.__contains__, terms):
        held = holders[term]
        worth = rarity(held.count, rows) * words_in(term)
        estimate[held.places] += worth * held.strength
        whole += worth
        known += worth if held.count else 0.0
    return estimate / (whole or 1), known / (whole or 1)


def _beside_the_best(
    listed: Shortlist, query: Query, wanted: Mask, limit: int, weights: Weights
) -> Places:
    """The rows that the best could lend score to, or borrow it from."""
    if query.vector is None or not listed.neighbours(query.model).trust:
        return np.empty(0, np.intp)
    space = listed.space(query.model)
    cosines = space.cosines(query.vector)
    meaning = Meaning(space, cosines, space.geometry.similarity(cosines))
    scores = score(listed, query.text, meaning, {}, weights).scores
    best = _best((scores - scores.min() + 1) * wanted[listed.places], 4 * limit)
    return listed.reach.sessions.around(listed.places[best])


def _best(values: Scores, count: int) -> Places:
    """The places of the highest of those above 0, highest first, and of equals the later."""
    places = np.flatnonzero(values > 0)
    if len(places) > count:
        places = places[values[places] >= np.partition(values[places], -count)[-count]]
    return places[np.argsort(values[places], kind="stable")[::-1][:count]]

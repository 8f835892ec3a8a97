"""Searching a set of memories that is too large to hold in memory.

An `IndexedSet` asks LanceDB's indexes which rows are promising. Those rows are read into a
`Shortlist`, where each scores as it would among all the rows.

"Late" rows are those written since the indexes were built. They are held in memory, and take
part in every answer. A row has two indices: the one in the search set, which the rest of search
uses, and the one in the table, which LanceDB's indexes use.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from memdeck_core.search.corpus import Corpus, Scopes, SearchSet, SessionLinks
from memdeck_core.search.filters import Mask
from memdeck_core.search.query import Query
from memdeck_core.search.scoring import VectorMatch, Weights, score, word_weight
from memdeck_core.search.vector_space import (
    Geometry,
    VectorSpace,
    claim_whole_vector,
    evenly_spaced,
)
from memdeck_core.search.word_index import Scores, WholeCorpus, WordIndex, WordMatch, rarity
from memdeck_core.store.arrow import Matrix, RowIndices, is_in
from memdeck_core.store.indexes import Indexes, IndexMatches
from memdeck_core.store.memories import Memories, with_texts
from memdeck_core.store.vectors import LoadedVectors
from memdeck_core.text.words import (
    HAS_A_HUMP,
    identifiers,
    is_unspaced,
    query_terms,
    spellings,
    unspaced_share,
    words_in,
)

ROWS_COMPARED = 400_000
"""The vector index looks into the nearest cells that hold about so many of the wanted rows."""
NEAREST = 2000
"""The number of rows that the vector index is asked for."""
CANDIDATES = 400
"""The number of promising rows whose text and vector are read."""

_SAMPLE_SIZE = 1024
"""The number of rows that are read to learn what is usual in the set."""
_COMMON_SHARE = 0.25
"""A term that this share of the sample contains says too little to be worth looking up."""
_MAX_TERMS_LOOKED_UP = 48
_FEW_ENOUGH_TO_READ = 1000


@dataclass(frozen=True)
class TermRows:
    """These are the rows of the set that contain one term, as far as the text index knows."""

    count: int
    """LanceDB splits texts its own way, so this number of rows is an estimate."""
    indices: RowIndices
    """This is empty for a common term."""
    strength: Scores
    """How well each row matches: about 1 if it has the usual length and has the term once."""


@dataclass(frozen=True)
class Excerpt:
    """An excerpt is some rows of the set, with their texts and vectors."""

    indices: RowIndices
    rows: pa.Table
    vectors: Matrix


class IndexedSet(SearchSet):
    """This is a search set whose `rows` have no texts. It reads only what the indexes point to."""

    def __init__(
        self, memories: Memories, scopes: Scopes, rows: pa.Table, earlier: WordIndex | None
    ) -> None:
        super().__init__(memories, scopes, rows, earlier)
        self.indexes = memories.snapshot.derive(Indexes)
        self._table_indices: RowIndices = rows["row"].to_numpy()
        self._set_indices = np.full(len(self.indexes.covered), -1)
        """The index in this set of each row of the table, or -1 if it is not in the set."""
        self._set_indices[self._table_indices] = np.arange(len(self))
        self._late = np.flatnonzero(~self.indexes.covered[self._table_indices])
        self._geometries: dict[str, Geometry] = {}
        self._late_spaces: dict[str, VectorSpace] = {}

    def geometry(self, model: str) -> Geometry:
        """Describe a model's vectors. A missing or zero vector is noticed only once it is read."""
        if model not in self._geometries:
            usable = claim_whole_vector(self.memories, self.rows, model)
            vectors = self.memories.snapshot.vectors
            table_indices = self._table_indices
            self._geometries[model] = Geometry(
                model, usable, vectors.width, lambda indices: vectors.read(table_indices[indices])
            )
        return self._geometries[model]

    def read(self, indices: RowIndices) -> Excerpt:
        """Read the texts and vectors of some rows."""
        snapshot = self.memories.snapshot
        rows = with_texts(snapshot, self.rows.take(indices))
        return Excerpt(indices, rows, snapshot.vectors.read(self._table_indices[indices]))

    @cached_property
    def sample(self) -> Excerpt:
        """Read rows at even steps, to stand for the whole set."""
        return self.read(evenly_spaced(np.arange(len(self)), _SAMPLE_SIZE))

    @cached_property
    def sample_words(self) -> WordIndex:
        """Index the words of the sample."""
        return WordIndex(self.sample.rows["text"])

    def nearest(self, vector: Matrix, model: str, wanted: Mask, count: int) -> Scores:
        """Return rough cosines of at least the `count` closest wanted rows, and NaN for others."""
        wanted = wanted & self.geometry(model).usable
        cosines = np.full(len(self), np.nan)
        has_direction = 0 < np.abs(vector).max() < np.inf
        if has_direction:
            table_indices = self._table_indices[wanted]
            matches = self.indexes.nearest(vector, count, table_indices, ROWS_COMPARED)
            cosines[self._set_indices[matches.rows]] = matches.scores
        if model not in self._late_spaces:
            self._late_spaces[model] = VectorSpace(self.memories, self.rows.take(self._late), model)
        late_cosines = self._late_spaces[model].cosines(vector)
        cosines[self._late] = np.where(wanted[self._late], late_cosines, np.nan)
        return cosines

    def look_up(self, words: Mapping[str, str], *, in_names: bool) -> dict[str, TermRows]:
        """Return the rows that contain each term. `words` maps a term to a word as it was typed.

        With `in_names`, a term is also found inside names such as `loadWidget`. That scans every
        text, once for each version of the table.
        """
        sample_counts = {term: len(self.sample_words.rows_with(term)) for term in words}
        common_from = _COMMON_SHARE * len(self.sample.indices)
        matches: dict[str, IndexMatches] = {}
        unspaced_terms = []
        for term, word in words.items():
            if sample_counts[term] >= common_from:
                continue
            if is_unspaced(term):
                unspaced_terms.append(term)
                continue
            matches[term] = self.indexes.with_all_words(word)
            if in_names:
                matches[term] = self._add_matches_in_names(term, matches[term])
        if unspaced_terms:
            scanned = self.indexes.containing(unspaced_terms)
            for term, table_indices in zip(unspaced_terms, scanned, strict=True):
                matches[term] = IndexMatches(table_indices, np.ones(len(table_indices)))
        return {
            term: self._term_rows(term, sample_counts[term], matches.get(term)) for term in words
        }

    def best_matches(self, words: Mapping[str, str], wanted: Mask, count: int) -> RowIndices:
        """Return the wanted rows that match the terms best: `count` indexed and `count` late."""
        text = " ".join(words.values())
        matches = self.indexes.with_any_word(text, count, self._table_indices[wanted])
        late_scores = self._late_words.match(list(words), set()).bm25 * wanted[self._late]
        late_count = min(count, np.count_nonzero(late_scores))
        best_late = np.argsort(-late_scores)[:late_count]
        return np.concatenate([self._set_indices[matches.rows], self._late[best_late]])

    def _term_rows(self, term: str, sample_count: int, matches: IndexMatches | None) -> TermRows:
        """Combine the index's matches for a term with the late rows and the sample's count."""
        scale = len(self) / len(self.sample.indices)
        estimated_count = round(sample_count * scale)
        if matches is None:
            return TermRows(estimated_count, np.empty(0, np.intp), np.empty(0))
        indices = self._set_indices[matches.rows]
        scores = matches.scores[indices >= 0]
        indices = indices[indices >= 0]
        late = self._late[self._late_words.rows_with(term)]
        count = len(indices) + len(late)
        # Far fewer rows than the sample predicts mean that LanceDB splits this term differently.
        fewest_expected = (sample_count - 3 * np.sqrt(sample_count)) * scale
        if count < fewest_expected:
            count = estimated_count
        # LanceDB's BM25 depends on a text's length far more than ours, so halve its effect.
        strength = (1 + scores / np.median(scores)) / 2 if len(scores) else scores
        return TermRows(
            count, np.concatenate([indices, late]), np.concatenate([strength, np.ones(len(late))])
        )

    def _add_matches_in_names(self, term: str, matches: IndexMatches) -> IndexMatches:
        """Add the rows that have a term only inside a name, and give them the usual score."""
        table_indices, names = self._names
        added = np.setdiff1d(table_indices[names.rows_with(term)], matches.rows)
        usual_score = np.median(matches.scores) if len(matches.scores) else 1.0
        return IndexMatches(
            np.concatenate([matches.rows, added]),
            np.concatenate([matches.scores, np.full(len(added), usual_score)]),
        )

    @cached_property
    def _names(self) -> tuple[RowIndices, WordIndex]:
        """Return the table row of each `camelCase` name, and an index of the names' parts."""
        table_indices, names = self.indexes.words_matching(HAS_A_HUMP)
        return table_indices, WordIndex(names)

    @cached_property
    def _late_words(self) -> WordIndex:
        """Index the words of the late rows, reusing the index of the previous version."""
        late = with_texts(self.memories.snapshot, self.rows.select(["row"]).take(self._late))
        self.last_words = WordIndex(late["text"], self.last_words)
        return self.last_words


class Shortlist(Corpus):
    """These are the rows of an `IndexedSet` that get scored. They always include its sample."""

    def __init__(
        self,
        full_set: IndexedSet,
        excerpts: Sequence[Excerpt],
        term_rows: Mapping[str, TermRows],
        earlier: WordIndex | None = None,
    ) -> None:
        parts = [full_set.sample, *excerpts]
        all_indices = np.concatenate([part.indices for part in parts])
        indices, distinct = np.unique(all_indices, return_index=True)
        rows = pa.concat_tables(part.rows for part in parts).take(distinct)
        vectors = np.concatenate([part.vectors for part in parts])[distinct]
        super().__init__(full_set.memories, full_set.scopes, rows, earlier or full_set.sample_words)
        self.full_set = full_set
        self.indices: RowIndices = indices
        """The index of each row in the full set, in ascending order."""
        self._excerpts = excerpts
        self._term_rows = term_rows
        self._vectors = LoadedVectors.of(vectors)

    def with_rows(self, indices: RowIndices) -> "Shortlist":
        """Return a shortlist that has these rows of the full set as well."""
        new_indices = np.setdiff1d(indices, self.indices)
        if not len(new_indices):
            return self
        excerpts = [*self._excerpts, self.full_set.read(new_indices)]
        return Shortlist(self.full_set, excerpts, self._term_rows, self.last_words)

    def with_ids(self, ids: Collection[str]) -> "Shortlist":
        """Return a shortlist that has these memories as well, if they are in the full set."""
        if not ids:
            return self
        return self.with_rows(np.flatnonzero(is_in(self.full_set.rows["id"], ids)))

    def narrow(self, masks: dict[str, Mask]) -> dict[str, Mask]:
        """Cut masks over the full set down to these rows."""
        return {name: mask[self.indices] for name, mask in masks.items()}

    def match(self, terms: list[str], identifiers: set[str]) -> WordMatch:
        """Return how well each row matches the terms, which are weighed as in the full set."""
        term_counts = {term: self._count_in_full_set(term) for term in terms}
        usual_length = self.full_set.sample_words.usual_length
        population = WholeCorpus(len(self.full_set), usual_length, term_counts)
        return self.words().match(terms, identifiers, population)

    @cached_property
    def sessions(self) -> SessionLinks:
        """Return those of the full set's links that join two of these rows."""
        return self.full_set.sessions.among(self.indices)

    def neighbour_trust(self, model: str) -> float:
        """Return how far neighbouring rows tend to share a subject in the full set."""
        return self.full_set.neighbour_trust(model)

    @cached_property
    def typical(self) -> Mask:
        """Tell which rows belong to the sample. The others were picked for matching the query."""
        return np.isin(self.indices, self.full_set.sample.indices)

    @cached_property
    def row_weights(self) -> Scores:
        """Return how many rows each row stands for. The sample stands for all unlisted rows."""
        unlisted_count = len(self.full_set) - len(self)
        return np.where(self.typical, 1 + unlisted_count / np.count_nonzero(self.typical), 1.0)

    def _load_space(self, model: str) -> VectorSpace:
        geometry = self.full_set.geometry(model)
        return VectorSpace(self.memories, self.rows, model, self._vectors, geometry)

    def _count_in_full_set(self, term: str) -> int:
        """Return the index's count of rows with the term, corrected by the texts at hand."""
        listed = self.words().rows_with(term)
        term_rows = self._term_rows.get(term)
        if term_rows is None:
            return round(float(self.row_weights[listed].sum()))
        listed_by_index = int(np.isin(term_rows.indices, self.indices, kind="table").sum())
        return term_rows.count - listed_by_index + len(listed)


def shortlist_best(
    full_set: IndexedSet, queries: Sequence[Query], wanted: Mask, limit: int, weights: Weights
) -> Shortlist:
    """Return a shortlist that should hold the best `limit` wanted rows for each query.

    A query may have a vector only if it can be compared with the set's vectors.
    """
    term_rows = _look_up_rarest_terms(full_set, queries)
    if np.count_nonzero(wanted) <= _FEW_ENOUGH_TO_READ:
        picks = [np.flatnonzero(wanted)]
    else:
        picks = [_promising(full_set, each, term_rows, wanted, limit, weights) for each in queries]
    shortlist = Shortlist(full_set, [], term_rows).with_rows(np.concatenate(picks))
    return shortlist.with_rows(_neighbours_of_best(shortlist, queries[0], wanted, limit, weights))


def shortlist_newest(full_set: IndexedSet, wanted: Mask, limit: int) -> Shortlist:
    """Return a shortlist that holds the newest `limit` wanted rows."""
    indices = np.flatnonzero(wanted)
    order = np.argsort(full_set.rows["timestamp"].to_numpy()[indices], kind="stable")
    return Shortlist(full_set, [], {}).with_rows(indices[order[-limit:]])


def _look_up_rarest_terms(full_set: IndexedSet, queries: Sequence[Query]) -> dict[str, TermRows]:
    """Look up the queries' terms. Of very many, take those that are rarest in the sample."""
    words: dict[str, str] = {}
    for query in queries:
        words.update(spellings(query.text))
    by_rarity = sorted(words, key=lambda term: len(full_set.sample_words.rows_with(term)))
    rarest = {term: words[term] for term in by_rarity[:_MAX_TERMS_LOOKED_UP]}
    # A vector finds the memory that has a word only inside a name, and costs no pass over texts.
    return full_set.look_up(rarest, in_names=any(query.vector is None for query in queries))


def _promising(
    full_set: IndexedSet,
    query: Query,
    term_rows: Mapping[str, TermRows],
    wanted: Mask,
    limit: int,
    weights: Weights,
) -> RowIndices:
    """Pick rows by an estimate of their score, and by words and vectors alone in case it errs."""
    terms = query_terms(query.text)
    count = CANDIDATES + 4 * limit
    word_scores, known = _estimate_word_scores(len(full_set), terms, term_rows)
    word_scores *= wanted
    picks = [_highest(word_scores, count // 4)]
    words = {term: word for term, word in spellings(query.text).items() if term in term_rows}
    if any(not len(term_rows[term].indices) for term in words):  # The estimate leaves those out.
        picks.append(full_set.best_matches(words, wanted, count // 4))
    for identifier in identifiers(query.text) & term_rows.keys():
        indices = term_rows[identifier].indices
        picks.append(indices[_highest(word_scores[indices], limit)])
    if query.vector is None:
        picks.append(_highest(word_scores, count))
        return np.concatenate(picks)

    nearest_count = NEAREST + 4 * limit
    cosines = full_set.nearest(query.vector, query.model, wanted, nearest_count)
    closest = _highest(np.nan_to_num(cosines + 2), nearest_count)  # Any cosine plus 2 is positive.
    picks.append(closest[: count // 4])

    # A row that the index did not name is at most as close as the last that it did.
    upper_bounds = np.fmax(cosines, cosines[closest[-1]] if len(closest) else 0.0)
    geometry = full_set.geometry(query.model)
    estimate = weights.meaning * geometry.similarity(upper_bounds)
    estimate += word_weight(geometry, known, unspaced_share(terms), weights) * word_scores
    is_named = (word_scores > 0) | ~np.isnan(cosines)
    picks.append(_highest_among(estimate, is_named, count))
    return np.concatenate(picks)


def _estimate_word_scores(
    row_count: int, terms: list[str], term_rows: Mapping[str, TermRows]
) -> tuple[Scores, float]:
    """Estimate `WordMatch.bm25` and `WordMatch.known` from the text index alone."""
    estimate = np.zeros(row_count)
    total_weight = 0.0
    known_weight = 0.0
    for term in terms:
        rows = term_rows.get(term)
        if rows is None:
            continue
        weight = rarity(rows.count, row_count) * words_in(term)
        estimate[rows.indices] += weight * rows.strength
        total_weight += weight
        if rows.count:
            known_weight += weight
    total_weight = total_weight or 1.0
    return estimate / total_weight, known_weight / total_weight


def _neighbours_of_best(
    shortlist: Shortlist, query: Query, wanted: Mask, limit: int, weights: Weights
) -> RowIndices:
    """Return the rows that the best listed rows could lend score to, or borrow it from."""
    if query.vector is None or not shortlist.neighbour_trust(query.model):
        return np.empty(0, np.intp)
    space = shortlist.space(query.model)
    cosines = space.cosines(query.vector)
    vectors = VectorMatch(space, cosines, space.geometry.similarity(cosines))
    scores = score(shortlist, query.text, vectors, {}, weights).scores
    best = _highest_among(scores, wanted[shortlist.indices], 4 * limit)
    return shortlist.full_set.sessions.around(shortlist.indices[best])


def _highest_among(values: Scores, eligible: Mask, count: int) -> RowIndices:
    """Return the eligible rows with the highest values, which may be negative."""
    return _highest(np.where(eligible, values - values.min() + 1, 0.0), count)


def _highest(values: Scores, count: int) -> RowIndices:
    """Return the rows with the highest positive values, highest first. Later rows win ties."""
    indices = np.flatnonzero(values > 0)
    if len(indices) > count:
        cutoff = np.partition(values[indices], -count)[-count]
        indices = indices[values[indices] >= cutoff]
    descending = np.argsort(values[indices], kind="stable")[::-1]
    return indices[descending[:count]]

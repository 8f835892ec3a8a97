"""Searching the questions that were cached for memories, as further vectors of theirs."""

import hashlib
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.postings import Places, Scores
from memdeck_core.search.space import Space, labelled_as
from memdeck_core.store.arrow import Matrix, normalize, to_matrix
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.memory_details import EXPANSIONS
from memdeck_core.store.tables.spec import VECTOR

_COLUMNS = ["id", "textDigest", "embeddingModel", VECTOR]
_QUESTIONS_FOLLOWED = 200


def text_digest(text: str) -> str:
    """Ties questions to the text that they were written for, so that an edit retires them."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Expansions:
    owners: Places
    vectors: Matrix

    def best_cosines(self, vector: Matrix, own: Scores) -> Scores:
        """For each row, the better of its own cosine and its questions'."""
        best = own.copy()
        np.fmax.at(best, self.owners, self.vectors @ normalize(vector))
        return best


def expansions_for(deck: Deck, corpus: Corpus, space: Space) -> Expansions | None:
    snapshot = deck.store.snapshot(EXPANSIONS)
    if not snapshot.exists:
        return None
    known = snapshot.derive(_by_space)
    if space not in known:
        known[space] = _matched(snapshot.read(_COLUMNS), corpus, space)
    return known[space]


def best_expanded(
    deck: Deck, vector: Matrix, model: str, ids: pa.ChunkedArray, wanted: Mask
) -> list[str]:
    """Those of the wanted memories whose questions are closest to the vector."""
    if not (rows := deck.store.snapshot(EXPANSIONS).read(_COLUMNS)).num_rows:
        return []
    expanded = ids.filter(pc.and_(pc.is_in(ids, rows["id"]), pa.array(wanted)))
    fits = pc.equal(pc.list_value_length(rows[VECTOR]), len(vector))
    rows = rows.filter(pc.and_(fits, pc.is_in(rows["id"], expanded)))
    if not (rows := rows.filter(labelled_as(rows, model))).num_rows:
        return []
    closest = np.argsort(-(normalize(to_matrix(rows[VECTOR])) @ vector))[:_QUESTIONS_FOLLOWED]
    return list(rows["id"].take(closest).to_pylist())


def _by_space(snapshot: Snapshot) -> WeakKeyDictionary[Space, Expansions | None]:
    return WeakKeyDictionary()


def _matched(rows: pa.Table, corpus: Corpus, space: Space) -> Expansions | None:
    rows = rows.append_column("owner", pc.index_in(rows["id"], corpus.rows["id"]))
    fits = pc.equal(pc.list_value_length(rows[VECTOR]), space.width)
    rows = rows.filter(pc.and_(fits, pc.is_valid(rows["owner"])))
    owners, each = np.unique(np.asarray(rows["owner"], np.intp), return_inverse=True)
    digests = np.array([text_digest(text) for text in corpus.rows["text"].take(owners).to_pylist()])
    if not len(owners):
        return None
    current = (digests[each] == rows["textDigest"].to_numpy()) & labelled_as(rows, space.model)
    if not current.any():
        return None
    return Expansions(owners[each][current], normalize(to_matrix(rows.filter(current)[VECTOR])))

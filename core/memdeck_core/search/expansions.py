"""Expansions are questions that a chat model wrote, once, for a memory that answers them.

They are stored with their vectors. Search then treats those as further vectors of the memory.
"""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.errors import ModelError
from memdeck_core.models.embedder import Embedder, same_model
from memdeck_core.progress import Progress, no_progress
from memdeck_core.search.corpus import Corpus
from memdeck_core.search.filters import Mask
from memdeck_core.search.vector_space import VectorSpace, embedded_by
from memdeck_core.search.word_index import Scores
from memdeck_core.store.arrow import Matrix, RowIndices, is_in, normalize, to_matrix
from memdeck_core.store.snapshot import Snapshot
from memdeck_core.store.tables.memory_details import EXPANSIONS
from memdeck_core.store.tables.spec import VECTOR, Row

_SEARCHED_COLUMNS = ["id", "textDigest", "embeddingModel", VECTOR]
_QUESTIONS_SHORTLISTED = 200
_ROWS_PER_COMMIT = 200
_MAX_FAILURES_IN_A_ROW = 3

_TextKey = tuple[str, str]
"""A memory's id, and the digest of its text."""


@dataclass(frozen=True)
class Expansions:
    """These are the vectors of the questions that belong to one corpus's rows."""

    rows: RowIndices
    """The row that each question belongs to."""
    vectors: Matrix

    def best_cosines(self, vector: Matrix, own_cosines: Scores) -> Scores:
        """Return, for each row, the best of its own cosine and those of its questions."""
        best = own_cosines.copy()
        np.fmax.at(best, self.rows, self.vectors @ normalize(vector))
        return best


@dataclass
class ExpansionOutcome:
    """This lists the memories that were expanded, that already had been, and that failed."""

    done: list[str] = field(default_factory=list)
    cached: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    """The reason for each failure, by memory id."""


def text_digest(text: str) -> str:
    """Return the digest that ties questions to their memory's text, so an edit retires them."""
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def expand_memories(
    deck: Deck, ids: Sequence[str], progress: Progress = no_progress
) -> ExpansionOutcome:
    """Write and store questions for those of the memories that lack them.

    If it is stopped, it keeps what it has so far. After a change of embedding model, the same
    questions are embedded again without asking the chat model.
    """
    from memdeck_core.models.chat import require_chat  # Searching does not need the chat client.
    from memdeck_core.search.prompts import questions_for

    deck.store.require_writable()
    embedder = deck.embedder()
    if embedder is None:
        raise ModelError("Embedding is turned off.", "Choose an --embedder.")
    memories = _read_texts(deck, ids)
    stored_questions, embedded_keys = _read_stored_questions(deck, embedder)
    outcome = ExpansionOutcome()
    failures_in_a_row = 0
    unsaved: list[Row] = []
    try:
        for done, (memory_id, text) in enumerate(memories):
            progress("Writing questions", done, len(memories))
            key = (memory_id, text_digest(text))
            if key in embedded_keys:
                outcome.cached.append(memory_id)
                continue
            try:
                questions = stored_questions.get(key)
                if not questions:
                    questions = questions_for(require_chat(deck.settings), text)
                unsaved += _embed_questions(embedder, key, questions)
            except ModelError as error:
                outcome.failed[memory_id] = str(error)
                failures_in_a_row += 1
                if failures_in_a_row == _MAX_FAILURES_IN_A_ROW:
                    raise
                continue
            outcome.done.append(memory_id)
            failures_in_a_row = 0
            if len(unsaved) >= _ROWS_PER_COMMIT:
                batch = unsaved
                unsaved = []  # If saving fails, it must not be tried again below.
                _save(deck, batch)
    finally:
        _save(deck, unsaved)
    return outcome


def expansions_for(deck: Deck, corpus: Corpus, space: VectorSpace) -> Expansions | None:
    """Return the current questions of the corpus's rows under the space's model, if any exist."""
    snapshot = deck.store.snapshot(EXPANSIONS)
    if not snapshot.exists:
        return None
    cache = snapshot.derive(_cache_by_space)
    if space not in cache:
        cache[space] = _match_to_corpus(snapshot.read(_SEARCHED_COLUMNS), corpus, space)
    return cache[space]


def ids_with_closest_questions(
    deck: Deck, vector: Matrix, model: str, ids: pa.ChunkedArray, wanted: Mask
) -> list[str]:
    """Return those of the wanted `ids` whose questions are closest to the vector."""
    questions = deck.store.snapshot(EXPANSIONS).read(_SEARCHED_COLUMNS)
    if not questions.num_rows:
        return []
    expanded_ids = ids.filter(pc.and_(pc.is_in(ids, questions["id"]), pa.array(wanted)))
    has_width = pc.equal(pc.list_value_length(questions[VECTOR]), len(vector))
    questions = questions.filter(pc.and_(has_width, pc.is_in(questions["id"], expanded_ids)))
    questions = questions.filter(embedded_by(questions, model))
    if not questions.num_rows:
        return []
    closeness = normalize(to_matrix(questions[VECTOR])) @ vector
    closest = np.argsort(-closeness)[:_QUESTIONS_SHORTLISTED]
    return list(questions["id"].take(closest).to_pylist())


def _read_texts(deck: Deck, ids: Sequence[str]) -> list[tuple[str, str]]:
    """Return the id and the present text of each of these memories that still exists."""
    table = deck.memories().table.select(["id", "text"])
    rows = table.filter(is_in(table["id"], ids)).to_pylist()
    return [(row["id"], row["text"]) for row in rows]


def _read_stored_questions(
    deck: Deck, embedder: Embedder
) -> tuple[dict[_TextKey, list[str]], set[_TextKey]]:
    """Return each text's stored questions, and the texts whose questions this model embedded."""
    questions = defaultdict(list)
    embedded_keys = set()
    for row in deck.store.snapshot(EXPANSIONS).read().to_pylist():
        key = (row["id"], row["textDigest"])
        questions[key].append(row["question"])
        if same_model(row["embeddingModel"], embedder.model):
            embedded_keys.add(key)
    return questions, embedded_keys


def _embed_questions(embedder: Embedder, key: _TextKey, questions: list[str]) -> list[Row]:
    memory_id, digest = key
    distinct = list(dict.fromkeys(questions))
    common = {"id": memory_id, "textDigest": digest, "embeddingModel": embedder.model}
    pairs = zip(distinct, embedder.embed(distinct), strict=True)
    return [{**common, "question": question, VECTOR: vector} for question, vector in pairs]


def _save(deck: Deck, rows: list[Row]) -> None:
    """Store the questions, except those about a text that was erased or changed meanwhile."""
    if not rows:
        return
    with deck.store.writing():
        texts = _read_texts(deck, [row["id"] for row in rows])
        current_keys = {(memory_id, text_digest(text)) for memory_id, text in texts}
        current = [row for row in rows if (row["id"], row["textDigest"]) in current_keys]
        deck.store.table(EXPANSIONS).append(current)


def _cache_by_space(snapshot: Snapshot) -> WeakKeyDictionary[VectorSpace, Expansions | None]:
    """Return an empty cache, whose entries last as long as the snapshot and their space."""
    return WeakKeyDictionary()


def _match_to_corpus(questions: pa.Table, corpus: Corpus, space: VectorSpace) -> Expansions | None:
    """Keep the questions that suit the space and were written for a row's present text."""
    questions = questions.append_column("row", pc.index_in(questions["id"], corpus.rows["id"]))
    has_width = pc.equal(pc.list_value_length(questions[VECTOR]), space.width)
    questions = questions.filter(pc.and_(has_width, pc.is_valid(questions["row"])))
    if not questions.num_rows:
        return None
    rows = np.asarray(questions["row"], np.intp)
    distinct_rows, positions = np.unique(rows, return_inverse=True)
    texts = corpus.rows["text"].take(distinct_rows).to_pylist()
    digests = np.array([text_digest(text) for text in texts])
    is_current = digests[positions] == questions["textDigest"].to_numpy()
    is_current &= embedded_by(questions, space.model)
    if not is_current.any():
        return None
    vectors = normalize(to_matrix(questions.filter(is_current)[VECTOR]))
    return Expansions(rows[is_current], vectors)

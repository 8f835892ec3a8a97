"""The checks that keep injections, secrets, doubtful claims and contradictions out of the store."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from heapq import nlargest

import numpy as np
import pyarrow.compute as pc

from memdeck_core.capture.candidate import Candidate, GateFault
from memdeck_core.config.sections import GateSettings
from memdeck_core.config.settings import Settings
from memdeck_core.search.vector_space import VectorSpace
from memdeck_core.store.arrow import Matrix, is_in, normalize
from memdeck_core.store.memories import ACTIVE, Memories
from memdeck_core.store.tables.spec import VECTOR, Row
from memdeck_core.text import secrets
from memdeck_core.text.claims.comparing import disagreement
from memdeck_core.text.injection import injection_signs
from memdeck_core.text.words import sentences, words

_COLUMNS = ["id", "text", "scope", "status", "embeddingModel", "vectorDim", "row"]
_MOST_NEIGHBOURS = 8
_STORED_CHARS_READ = 2000
_CLAIMS_PER_STORED_SENTENCE = 5
_SHORTEST_WORD = 3


@dataclass(frozen=True)
class SimilarMemory:
    """A memory that resembles a new text."""

    id: str
    text: str
    cosine: float = 0.0


class NeighbourFinder:
    """Finds the memories that a new text has to be compared with.

    It looks among the active memories of `scopes` (None stands for all), and among `pending`:
    the rows that are about to be stored. The caller may go on adding to that list.
    """

    def __init__(
        self, memories: Memories, scopes: tuple[str, ...] | None, pending: list[Row]
    ) -> None:
        self._memories = memories
        self._scopes = scopes
        self._pending = pending
        rows = memories.table.select(_COLUMNS)
        wanted = pc.equal(rows["status"], ACTIVE)
        if scopes is not None:
            wanted = pc.and_(wanted, is_in(rows["scope"], scopes))
        self._rows = rows.filter(wanted)
        self._spaces: dict[str, VectorSpace] = {}

    def exact_match(self, text: str) -> str | None:
        """Return the id of a memory that has exactly this text."""
        index = pc.index(self._rows["text"], text).as_py()
        if index >= 0:
            return str(self._rows["id"][index].as_py())
        return next((row["id"] for row in self._pending_rows() if row["text"] == text), None)

    def nearest(self, embedding: Row) -> list[SimilarMemory]:
        """Return the nearest memories of the same model, or none if the text has no vector."""
        vector = embedding[VECTOR]
        model = embedding["embeddingModel"]
        if not vector.any():
            return []
        neighbours = [
            SimilarMemory(row["id"], row["text"], float(normalize(row[VECTOR]) @ normalize(vector)))
            for row in self._pending_rows()
            if row["embeddingModel"] == model
        ]
        neighbours += self._nearest_stored(vector, model)
        neighbours.sort(key=lambda neighbour: -neighbour.cosine)
        return neighbours[:_MOST_NEIGHBOURS]

    def sharing_words(self, text: str) -> list[SimilarMemory]:
        """Return the memories whose words the text repeats most fully, however long it is.

        This needs no vectors, so it works while the embedder is down.
        """
        text_words = _word_set(text)

        def overlap(row: Row) -> float:
            row_words = _word_set(row["text"])
            return len(row_words & text_words) / (1 + min(len(row_words), len(text_words)))

        rows = [*self._rows.select(["id", "text"]).to_pylist(), *self._pending_rows()]
        overlaps = np.fromiter(map(overlap, rows), float, len(rows))
        best = np.argsort(-overlaps, kind="stable")[:_MOST_NEIGHBOURS]
        return [SimilarMemory(rows[i]["id"], rows[i]["text"]) for i in best if overlaps[i]]

    def _nearest_stored(self, vector: Matrix, model: str) -> list[SimilarMemory]:
        if model not in self._spaces:
            self._spaces[model] = VectorSpace(self._memories, self._rows, model)
        space = self._spaces[model]
        if not space.usable.any() or space.width != vector.size:
            return []
        cosines = space.cosines(vector)
        count = min(_MOST_NEIGHBOURS, space.usable.sum())
        best = np.argsort(-cosines, kind="stable")[:count]
        rows = self._rows.select(["id", "text"]).take(best).to_pylist()
        return [
            SimilarMemory(row["id"], row["text"], cosine)
            for row, cosine in zip(rows, cosines[best].tolist(), strict=True)
        ]

    def _pending_rows(self) -> list[Row]:
        if self._scopes is None:
            return self._pending
        return [row for row in self._pending if row["scope"] in self._scopes]


def confidence_of(settings: Settings, candidate: Candidate) -> float:
    """Return the candidate's confidence, or the assumed one if it states none."""
    if candidate.confidence is None:
        return settings.own(GateSettings).assumed_confidence
    return candidate.confidence


def faults_of(settings: Settings, candidate: Candidate) -> list[GateFault]:
    """Return what is wrong with the candidate in itself. This reads nothing from the store."""
    # The labels and the category are shown to a model too.
    faults = faults_of_text(
        "\n".join((candidate.text, *candidate.labels, candidate.category or ""))
    )
    confidence = confidence_of(settings, candidate)
    minimum = settings.own(GateSettings).min_confidence
    if confidence >= minimum:
        return faults
    why = f"Its confidence is {confidence:g}, under {minimum:g}."
    return [*faults, GateFault("low-confidence", why)]


def faults_of_text(text: str) -> list[GateFault]:
    """Return a fault if the text holds an injection, and another if it holds a secret."""
    faults = []
    signs = injection_signs(text)
    if signs:
        faults.append(GateFault("injection", f"It holds {signs[0].what}."))
    if secrets.find(text):
        faults.append(GateFault("secret", "It holds a secret."))
    return faults


def find_contradiction(candidate: Candidate, memories: Iterable[SimilarMemory]) -> GateFault | None:
    """Return a fault for the first of the memories that the candidate disagrees with.

    An untrusted text is also read sentence by sentence, so that padding does not hide its claim.
    """
    claims = {} if candidate.origin.trusted else _words_by_sentence(candidate.text)
    for memory in memories:
        pairs = [(candidate.text, memory.text), *_similar_sentences(claims, memory.text)]
        for claim, stored in pairs:
            difference = disagreement(claim, stored)
            if difference:
                origin = candidate.origin
                why = f"It comes from a {origin}, and contradicts {memory.id}: {difference}."
                return GateFault("contradiction", why, memory.id)
    return None


def _similar_sentences(claims: dict[str, set[str]], stored_text: str) -> Iterator[tuple[str, str]]:
    """Pair each sentence of a stored text with the few claims that are most like it."""
    if not claims:
        return
    for sentence, sentence_words in _words_by_sentence(stored_text[:_STORED_CHARS_READ]).items():
        similarity = {
            claim: len(claim_words & sentence_words) / len(claim_words | sentence_words)
            for claim, claim_words in claims.items()
            if not claim_words.isdisjoint(sentence_words)
        }
        for claim in nlargest(_CLAIMS_PER_STORED_SENTENCE, similarity, similarity.__getitem__):
            yield claim, sentence


def _words_by_sentence(text: str) -> dict[str, set[str]]:
    return {sentence: _word_set(sentence) for sentence in sentences(text, at_semicolons=True)}


def _word_set(text: str) -> set[str]:
    return set(words(text.lower(), shortest=_SHORTEST_WORD))

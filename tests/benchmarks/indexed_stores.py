"""The stores and queries of `tests.benchmarks.indexed`: made-up ones of any size, and real ones."""

import ast
import re
import sysconfig
import uuid
import warnings
from itertools import islice, product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from memdeck_core.deck import Deck
from memdeck_core.library.opening import load_settings
from memdeck_core.models.embedder import MINILM
from memdeck_core.search.query import Query
from memdeck_core.store.arrow import from_matrix, normalize
from memdeck_core.store.tables.common import MEMORIES

WIDTH = 384
START = 1_700_000_000_000
LARGE_SCOPE = "team"
AREAS = 200
WORDS_OF_AN_AREA = 400
COMMON_WORDS = 20_000
TOPICS = 30_000
WORDS_OF_A_TOPIC = 12
ROWS_IN_A_SESSION = 8
ROWS_IN_A_COMMIT = 50_000


def open_deck(folder, **variables):
    environ = {"HOME": str(folder), **{f"MEMDECK_{k}": str(v) for k, v in variables.items()}}
    settings = load_settings(store=folder / "store", embedder="none", environ=environ)
    return Deck(settings, clock=lambda: START + 10**10)


class Language:
    """Texts on topics within areas, whose vectors follow from their words.

    A word's vector is its area's plus its own, on axes whose spread falls off as in real
    embeddings. A text's is the sum of its words', rare ones counting more, plus noise. Areas,
    topics and words all follow Zipf's law, and topics borrow words from other areas.
    """

    model = "made-up"

    def __init__(self):
        random = np.random.default_rng(0)
        size = COMMON_WORDS + AREAS * WORDS_OF_AN_AREA
        syllables = [a + b for a in "bdfgklmnprtvz" for b in "aiou"]
        self.words = pa.array("".join(p) + "k" for p in islice(product(syllables, repeat=3), size))
        self.spread = normalize(np.arange(8, WIDTH + 8, dtype=np.float32) ** -0.5)
        self.axes = np.linalg.qr(random.normal(size=(WIDTH, WIDTH)))[0].astype(np.float32)
        self.meanings = self._noise(random, size) + 0.1 * self._noise(random, 1)
        self.meanings[COMMON_WORDS:] += 0.4 * self._noise(random, AREAS).repeat(WORDS_OF_AN_AREA, 0)
        self.meanings[:COMMON_WORDS] *= (np.log(np.arange(COMMON_WORDS) + 2) / 10)[:, None]
        self.area = _zipf(random, AREAS, TOPICS, 0.7)
        shape = (TOPICS, WORDS_OF_A_TOPIC)
        borrowed = random.random(shape) < 0.3
        areas = np.where(borrowed, _zipf(random, AREAS, shape, 0.7), self.area[:, None])
        self.topic_words = self._of_area(areas, random.integers(WORDS_OF_AN_AREA, size=shape))

    def write(self, random, topics, shortest, longest):
        shape = (len(topics), longest)
        of_topic = self.topic_words[topics[:, None], _zipf(random, WORDS_OF_A_TOPIC, shape, 0.5)]
        of_area = self._of_area(self.area[topics, None], _zipf(random, WORDS_OF_AN_AREA, shape, 1))
        source = random.random(shape)
        words = np.select(
            [source < 0.3, source < 0.5], [of_topic, of_area], _zipf(random, COMMON_WORDS, shape, 1)
        )
        lengths = random.integers(shortest, longest + 1, len(topics))
        used = np.arange(longest) < lengths[:, None]
        vectors = sum(self.meanings[words[:, n]] * used[:, n, None] for n in range(longest))
        vectors = normalize(normalize(vectors) + 0.3 * self._noise(random, len(topics))) @ self.axes
        lists = pa.ListArray.from_arrays(np.r_[0, lengths.cumsum()], self.words.take(words[used]))
        return pc.binary_join(lists, " "), vectors

    def memories(self, count):
        """In commits. Half of a session keeps to one topic, and 1% of rows nearly repeat one."""
        for first in range(0, count, ROWS_IN_A_COMMIT):
            random = np.random.default_rng([1, first])
            size = min(ROWS_IN_A_COMMIT, count - first)
            topics = _zipf(random, TOPICS, size, 0.7)
            opening = topics[np.arange(size) // ROWS_IN_A_SESSION * ROWS_IN_A_SESSION]
            topics = np.where(random.random(size) < 0.5, opening, topics)
            texts, vectors = self.write(random, topics, 8, 40)
            copies, originals = random.choice(size, (2, size // 100), replace=False)
            drift = random.uniform(0.05, 0.4, (len(copies), 1)).astype(np.float32)
            noise = self._noise(random, len(copies)) @ self.axes
            vectors[copies] = normalize(vectors[originals] + drift * noise)
            yield _rows(random, first, texts, vectors, self.model)

    def queries(self, count, seed):
        random = np.random.default_rng([2, seed])
        texts, vectors = self.write(random, _zipf(random, TOPICS, count, 0.7), 3, 10)
        return [Query(t, v, self.model) for t, v in zip(texts.to_pylist(), vectors, strict=True)]

    def _noise(self, random, count):
        return random.standard_normal((count, WIDTH), np.float32) * self.spread

    def _of_area(self, areas, ranks):
        return COMMON_WORDS + areas * WORDS_OF_AN_AREA + ranks


class Docstrings:
    """Real sentences, with all-MiniLM-L6-v2's vectors. One in 31 is held out, as a query."""

    model = MINILM

    def __init__(self, folder):
        self.texts, self.vectors = real_sentences(31_000, folder)
        self.held_out = np.arange(len(self.texts)) % 31 == 0

    def memories(self, count):
        kept = np.flatnonzero(~self.held_out)[:count]
        random = np.random.default_rng(1)
        yield _rows(random, 0, pa.array(self.texts).take(kept), self.vectors[kept], self.model)

    def queries(self, count, seed):
        """Seeds 0 and 1 share no query."""
        places = np.random.default_rng(2).permutation(np.flatnonzero(self.held_out))[seed::2]
        return [Query(self.texts[at], self.vectors[at], self.model) for at in places[:count]]


def real_sentences(count, folder):
    """Distinct sentences from the docstrings of Python and its packages, and their vectors."""
    if not (file := Path(folder) / "sentences.npz").exists():
        sentences = {}
        for sentence in _docstring_sentences():
            if len(sentences) == count:
                break
            sentences[sentence] = None
        embedder = Deck(load_settings(store=file.parent / "none", embedder="local")).embedder()
        file.parent.mkdir(parents=True, exist_ok=True)
        np.savez(file, texts=list(sentences), vectors=embedder.embed(list(sentences)))
    saved = np.load(file)
    return saved["texts"][:count].tolist(), saved["vectors"][:count]


def fill(deck, source, count):
    deck.store.create(WIDTH)
    for rows in source.memories(count):
        deck.store.table(MEMORIES).append(rows)


def _docstring_sentences():
    documented = (ast.Module, ast.ClassDef, ast.FunctionDef)
    for root in ("purelib", "stdlib"):
        for path in sorted(Path(sysconfig.get_path(root)).rglob("*.py")):
            try:
                with warnings.catch_warnings(action="ignore"):
                    nodes = ast.walk(ast.parse(path.read_bytes()))
            except (SyntaxError, ValueError):
                continue
            for node in nodes:
                text = ast.get_docstring(node) if isinstance(node, documented) else None
                for part in re.split(r"(?<=\.)\s+|\n\n", text or ""):
                    sentence = " ".join(part.split())
                    if re.fullmatch(r"[A-Z][^>=|]{30,160}\.", sentence):
                        yield sentence


def _rows(random, first, texts, vectors, model):
    """Seven sessions in ten are in one scope and the rest in 100 others. 2% of rows are hidden."""
    size = len(vectors)
    numbers = np.arange(first, first + size)
    sessions = numbers // ROWS_IN_A_SESSION
    scopes = pa.array([LARGE_SCOPE, *(f"project:{n}" for n in range(100))])
    kinds = pa.array(["fact", "decision", "preference", "entity", "other"])
    return pa.table(
        {
            "id": [str(uuid.UUID(bytes=random.bytes(16))) for _ in numbers],
            "text": texts,
            "vector": from_matrix(vectors),
            "scope": scopes.take(np.where(sessions % 10 < 7, 0, 1 + sessions // 10 % 100)),
            "category": kinds.take(_zipf(random, len(kinds), size, 1.5)),
            "status": pc.if_else(random.random(size) < 0.02, "disabled", "active"),
            "timestamp": START + 1000.0 * numbers,
            "sourceSessionId": pa.array(sessions).cast(pa.string()),
            "embeddingModel": pa.repeat(model, size),
            "vectorDim": pa.repeat(float(WIDTH), size),
        }
    )


def _zipf(random, choices, shape, exponent):
    shares = np.cumsum(np.arange(1, choices + 1) ** -float(exponent))
    return np.searchsorted(shares, random.random(shape) * shares[-1])

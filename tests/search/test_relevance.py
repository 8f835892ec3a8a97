"""Which memories search marks relevant. The vectors are made to order, so no model is needed."""

import numpy as np
import pytest

from memdeck_core import search
from memdeck_core.search.query import Query
from tests.support.stores import SCOPE
from tests.support.vectors import deck_with_vectors

NOTES = [
    "Jobs wait in Celery queues, and E42 means that one has stalled.",
    "Search is served by a trigram index on each order line.",
    *(f"Unrelated fact number {number}." for number in range(10)),
]
WIDTH = 32
COMMON, STRAY = np.eye(WIDTH)[-2:]


class Store:
    """Each note has a direction of its own. The model gives unrelated texts the cosine `floor`."""

    def __init__(self, folder, floor=0.0, size=12, pairs=0.0):
        self.floor = floor
        own = np.eye(WIDTH)[:size]
        shared_by_pair = np.eye(WIDTH)[12 + np.arange(size) // 2]
        self.directions = np.sqrt(1 - pairs) * own + np.sqrt(pairs) * shared_by_pair
        vectors = [self._as_the_model_would(each) for each in self.directions]
        self.deck = deck_with_vectors(folder / "made", NOTES[:size], vectors, "some-model")

    def relevant(self, text, *similarities):
        """Return the numbers of the relevant notes, for a query this similar to the first ones."""
        direction = np.array(similarities) @ self.directions[: len(similarities)]
        direction += np.sqrt(1 - direction @ direction) * STRAY
        query = Query(text, self._as_the_model_would(direction), "some-model")
        hits = search.search_memories(self.deck, query, SCOPE).hits
        return [NOTES.index(hit.memory.text) for hit in hits if hit.relevant]

    def _as_the_model_would(self, direction):
        vector = np.sqrt(1 - self.floor) * direction + np.sqrt(self.floor) * COMMON
        return vector.astype(np.float32)


@pytest.mark.parametrize("floor", [0.0, 0.45, 0.75])
@pytest.mark.parametrize("size", [3, 12])
def test_the_threshold_follows_the_scale_of_the_store_s_vectors(tmp_path, floor, size):
    store = Store(tmp_path, floor, size)
    assert store.relevant("what runs background tasks", 0.35) == [0]
    assert store.relevant("what runs background tasks", 0.15) == []


def test_one_memory_shows_no_scale_so_it_must_share_a_word(tmp_path):
    store = Store(tmp_path, floor=0.45, size=1)
    assert store.relevant("who designed the logo", 0.0) == []
    assert store.relevant("what runs background jobs", 0.4) == [0]


@pytest.mark.parametrize(("pairs", "expected"), [(0.0, [0]), (0.4, [])])
def test_it_takes_more_where_memories_are_close_to_each_other(tmp_path, pairs, expected):
    assert Store(tmp_path, pairs=pairs).relevant("what runs background tasks", 0.25) == expected


def test_a_close_second_is_relevant_only_beside_a_best_that_is(tmp_path):
    store = Store(tmp_path)
    assert store.relevant("what runs background tasks", 0.25, 0.18) == [0, 1]
    assert store.relevant("what runs background tasks", 0.6, 0.18) == [0]
    assert store.relevant("what runs background tasks", 0.19, 0.18) == []


def test_a_question_about_a_name_that_no_memory_has_gets_nothing(tmp_path):
    store = Store(tmp_path)
    for text in ("how are Kafka topics consumed", "what does E17 indicate", "PayPal refunds?"):
        assert store.relevant(text, 0.4) == [], text
    for text in (
        "how are Celery workers scaled",
        "Workers are slow, why?",
        "what runs in CI on Friday",
        "where is OrderLine filled",
        "Can I use Kafka here?",
        "Wo laufen die Aufgaben?",
    ):
        assert store.relevant(text, 0.4) == [0], text


def test_nothing_is_relevant_to_steering_but_a_lone_word_is_looked_up(tmp_path):
    store = Store(tmp_path)
    assert store.relevant("search it", 0.5, 0.7) == store.relevant("ok", 0.5) == []
    assert store.relevant("search", 0.5, 0.7) == [1]

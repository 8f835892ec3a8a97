import numpy as np
import pytest

from memdeck_core.search import search_memories
from memdeck_core.search.ranker import Ranker, date_nearness
from tests.support.stores import HOSTILE_TEXTS, SCOPE, add_memories, make_deck


def test_dates_in_a_query_favour_their_days():
    days = np.array(["2023-05-08", "2023-05-30", "2024-05-08"], "datetime64[D]")
    for query in ("on 8 May, 2023", "on May 8th 2023", "on 2023-05-08"):
        assert date_nearness(query, days)[0].round().tolist() == [1, 0, 0]
    assert date_nearness("in May", days)[1].tolist() == [1, 1, 1]
    assert not np.any(date_nearness("May I ask about 2023-13-45 or 31 February?", days))


@pytest.mark.parametrize("embedder", ["builtin", "none"])
def test_a_ranker_copes_with_any_text_and_any_time(deck, embedder):
    add_memories(deck, *HOSTILE_TEXTS, "")
    add_memories(deck, *(f"note: markup {n}" for n in range(25)), timestamp=-1e300)
    ranker = Ranker(learned={"untuned": 1, "named day": 1, "like the leaders": 1, "unknown": 1})
    deck = make_deck(deck.settings.store, embedder=embedder)
    for query in ("markup on 1 May", "note", "???", "資料庫"):
        assert all(
            0 <= hit.score + 1e-9 <= 1
            for hit in search_memories(deck, query, SCOPE, ranker=ranker).hits
        )
    assert (
        search_memories(deck, "資料庫", SCOPE, ranker=ranker).hits[0].memory.text
        == HOSTILE_TEXTS[2]
    )

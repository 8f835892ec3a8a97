import numpy as np
import pytest

from memdeck_core.actions.merging import edge_row
from memdeck_core.search.engine import search
from memdeck_core.search.filters import attribute_row
from memdeck_core.search.query import embed_query
from memdeck_core.search.ranker import Ranker, Surfacing, date_nearness
from memdeck_core.search.surfacing import look_around
from memdeck_core.store.tables.memory_details import ATTRIBUTES, EDGES
from tests.support.serving import serving
from tests.support.stores import HOSTILE_TEXTS, SCOPE, add_memories, fingerprint, make_deck
from tests.support.tools import call

ORDERING = "Ordering peanut noodles for Sam"


@pytest.fixture
def ids(deck):
    ids = add_memories(deck, "Sam is allergic to peanut.", "Use pnpm to install packages.")
    deck.store.table(ATTRIBUTES).append([attribute_row(ids[0], labels=["Allergy"])])
    return ids


def test_the_tool_mentions_with_an_urgency_or_is_silent(deck, ids):
    def mentioned(context):
        results = call(deck, "memory_surface", context=context).data["results"]
        return [(result["id"], result["urgency"]) for result in results]

    before = fingerprint(deck.settings.store)
    assert mentioned(ORDERING) == [(ids[0], "immediate")]
    assert mentioned("About to install packages") == [(ids[1], "deferred")]
    assert mentioned("Watching the rugby") == []
    assert fingerprint(deck.settings.store) == before


def test_the_route_serves_each_user_their_own(deck, ids):
    body = {"context": ORDERING, "scope": SCOPE}
    with serving(deck) as served:
        assert served.client().post("/surface", json=body).json()["results"][0]["id"] == ids[0]
        assert served.client("bo").post("/surface", json=body).json()["results"] == []
        assert served.client(None).post("/surface", json=body).status_code == 401
        assert served.client().post("/surface", json={"context": " "}).is_client_error


def test_a_link_lifts_a_memory_and_only_syntax_makes_code(deck, ids):
    def around(text):
        return look_around(deck, embed_query(deck, text), SCOPE)

    rule = Surfacing(linked=1)
    assert len(around(ORDERING).worth_mentioning(rule)) == 1
    deck.store.table(EDGES).append([edge_row(deck, "causes", *ids, SCOPE)])
    assert len(around(ORDERING).worth_mentioning(rule)) == 2
    assert not around("Let me list the food for the class while we wait.").is_code
    assert around("const n = items.map(x => x.id);").is_code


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
            0 <= hit.score + 1e-9 <= 1 for hit in search(deck, query, SCOPE, ranker=ranker).hits
        )
    assert search(deck, "資料庫", SCOPE, ranker=ranker).hits[0].memory.text == HOSTILE_TEXTS[2]

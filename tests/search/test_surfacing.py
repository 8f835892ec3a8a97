import pytest

from memdeck_core.actions.merging import edge_row
from memdeck_core.search import embed_query
from memdeck_core.search.filters import attribute_row
from memdeck_core.search.ranker import Surfacing
from memdeck_core.search.surfacing import look_around
from memdeck_core.store.tables.memory_details import ATTRIBUTES, EDGES
from tests.support.serving import serving
from tests.support.stores import SCOPE, add_memories, fingerprint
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

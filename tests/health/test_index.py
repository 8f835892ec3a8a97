import numpy as np
import pytest

from memdeck_core.health import index_health
from memdeck_core.store.events import new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, SCOPE, Fixture, add_memories


def problems(deck):
    return {problem.kind: set(problem.ids) for problem in index_health(deck).problems}


def test_an_empty_store_has_no_problem(deck):
    health = index_health(deck)
    assert (health.models, health.problems, health.unreachable) == ((), (), 0)


@pytest.mark.slow
def test_the_plugins_own_store_has_only_its_doubled_rows(visible):
    doubled = set(visible.expected["ids_with_several_rows"])
    assert problems(visible.deck()) == {"duplicate-ids": doubled}


def test_a_change_of_model_cuts_vectors_and_strands_every_memory(home):
    deck = Fixture.old("dimension-change", home).deck()
    health = index_health(deck)
    ids = problems(deck)
    assert {(m.name, m.dimensions) for m in health.models} == {
        ("all-minilm", 384),
        ("standin-768", 768),
    }
    assert ids["cut-vectors"] | ids["other-model"] == ids["width-mismatch"]
    assert health.unreachable == deck.memories().within().num_rows


def test_each_kind_of_bad_row_is_named(deck):
    foreign = add_memories(deck, "other model", embeddingModel="earlier")
    damaged = [
        *add_memories(deck, "zeros", vector=np.zeros(256)),
        *add_memories(deck, "no vector", vector=None),
        *add_memories(deck, "padded", vector=[1.0] * 128 + [None] * 128, vectorDim=128),
    ]
    hidden = add_memories(deck, "null status", status=None)
    broken = add_memories(deck, "broken metadata", metadataJson="{oops")
    blocked = [
        *add_memories(deck, "flattened tags", tags="a,b", scope="project:b"),
        *add_memories(deck, "its neighbour", tags='["a"]', scope="project:b"),
    ]
    event = new_event("feedback", SCOPE, NOW, {}, labelsJson="[oops")
    deck.store.table(EVENTS).append([event])
    assert problems(deck) == {
        "other-model": set(foreign),
        "damaged-vectors": set(damaged),
        "hidden-by-null": set(hidden),
        "broken-metadata": set(broken),
        "broken-tags": set(blocked),
        "broken-feedback": {event["id"]},
    }
    assert index_health(deck).unreachable == 3


def test_only_the_newest_thousand_visible_rows_of_a_scope_are_in_reach(deck):
    ids = add_memories(deck, *(f"note {n}" for n in range(1002)))
    add_memories(deck, "takes no place", status="disabled")
    add_memories(deck, "nor does this", scope="global")
    assert problems(deck) == {"beyond-search-limit": set(ids[:2])}

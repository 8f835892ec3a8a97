import pytest

from memdeck_core.adapter.ranking import AgentQuery
from memdeck_core.agents.opencode.ranking.injection import injected, task_type
from memdeck_core.agents.opencode.ranking.scores import plugin_tokens, rank_as_plugin
from memdeck_core.agents.opencode.settings import PluginInjection, PluginRetrieval, PluginSettings
from memdeck_core.clock import HOUR
from memdeck_core.config.agent import Profile
from memdeck_core.models.builtin import BuiltinEmbedder
from memdeck_core.search.results import estimate_tokens
from memdeck_core.store.events import FEEDBACK, new_event
from memdeck_core.store.tables.common import EVENTS
from tests.support.stores import NOW, SCOPE, add_memories


def rank(deck, text, *, vector="embed", scope=SCOPE, **settings):
    if vector == "embed":
        vector = BuiltinEmbedder().embed([text])[0]
    query = AgentQuery(text, vector, scope, deck.now())
    return rank_as_plugin(deck.memories(), deck.events().rows, query, PluginSettings(**settings))


def test_gives_the_order_and_scores_of_the_real_plugin(visible):
    deck = visible.deck()
    for case in visible.expected["searches"]:
        hits = rank(deck, case["query"], vector=case["query_vector"], scope=case["scope"]).top(10)
        wanted = case["results"]
        assert [hit.id for hit in hits] == [result["id"] for result in wanted]
        for attribute, key in (
            ("score", "score"),
            ("cosine", "vector_score"),
            ("word_score", "bm25_score"),
        ):
            values = [getattr(hit, attribute) for hit in hits]
            assert values == pytest.approx([result[key] for result in wanted], abs=1e-12)


def test_tokens():
    assert plugin_tokens("Fix src/my_app.py re-run (v2.1) 库存并发，好 𠀀") == [
        *("fix", "src", "my_app", "py", "re-run", "v2", "库存并发", "𠀀")
    ]


def test_reaches_only_the_newest_thousand_rows(deck):
    oldest, *_ = add_memories(deck, "zebra crossing", *(f"note {n}" for n in range(1000)))
    ranking = rank(deck, "zebra crossing")
    assert len(ranking.scores) == 1000
    assert ranking.find(oldest) is None


def test_factors_multiply(deck):
    [id_] = add_memories(deck, "tabs not spaces", importance=0.9, timestamp=NOW - 72 * HOUR)
    vote = {"memoryId": id_, "feedbackType": "useful", "helpful": 1}
    later = {**vote, "helpful": 0}
    deck.store.table(EVENTS).append(
        [
            new_event(FEEDBACK, SCOPE, NOW, {}, **vote),
            new_event(FEEDBACK, SCOPE, NOW + 1, {}, **later),
        ]
    )
    assert rank(deck, "tabs").top(1)[0].score == pytest.approx(0.75 * 1.36 * 1.3)


def test_another_width_finds_nothing_but_no_vector_falls_back_to_words(deck):
    ids = add_memories(deck, "alpha", "beta")
    assert rank(deck, "beta", vector=[1.0, 0.0]).top(5) == []
    hits = rank(deck, "beta", vector=None, retrieval=PluginRetrieval(mode="vector")).top(5)
    assert (hits[0].id, hits[0].vector_rank) == (ids[1], None)


def test_the_global_scope_is_searched_twice(deck):
    ids = add_memories(deck, "alpha", scope="global")
    assert [hit.id for hit in rank(deck, "alpha", scope="global").top(5)] == ids * 2


@pytest.mark.parametrize(
    ("message", "task"),
    [("hello", "general"), ("fix the doc", "coding"), ("publish the api", "release")],
)
def test_task_type(message, task):
    assert task_type(message) == task


def test_injection_weighs_categories_and_obeys_its_mode(deck):
    [other] = add_memories(deck, "zebra " * 300, category="other")
    [decision] = add_memories(deck, "zebra stripes " * 100, category="decision")
    [fact] = add_memories(deck, "unrelated", category="fact")

    def ids(**injection):
        return [
            hit.id for hit in injected(rank(deck, "zebra", injection=PluginInjection(**injection)))
        ]

    assert ids() == [decision, fact, other]
    assert ids(floor=0.7) == [decision, fact]
    assert ids(mode="adaptive") == [decision]
    assert ids(mode="adaptive", min_memories=2) == [decision, fact]
    tight = {"general": Profile(3, 400)}
    assert ids(mode="budget", profiles=tight) == [decision, fact]


def test_code_and_chinese_cost_more_tokens():
    code = "```\n  import a from b\n  const f = async () => { return [new A()] }\n```"
    assert estimate_tokens("部署" * 10) == estimate_tokens("a" * 40) == 10
    assert estimate_tokens(code) > estimate_tokens("a" * len(code))

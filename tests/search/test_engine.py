import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memdeck_core.clock import DAY
from memdeck_core.errors import CancelledError
from memdeck_core.search import Filters, embed_query, explain, search_memories
from memdeck_core.search.filters import attribute_row
from memdeck_core.search.scoring import Weights
from memdeck_core.store.events import FEEDBACK, new_event
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.store.tables.memory_details import ATTRIBUTES
from memdeck_core.text.words import identifiers, query_terms, terms
from tests.support.model_server import ModelServer
from tests.support.stores import HOSTILE_TEXTS, NOW, SCOPE, add_memories, fingerprint, make_deck


def ids(deck, query, scope=SCOPE, **options):
    return [hit.id for hit in search_memories(deck, query, scope, **options).hits]


def vote(deck, memory_id, **fields):
    event = new_event(FEEDBACK, SCOPE, NOW, {}, memoryId=memory_id, **fields)
    deck.store.table(EVENTS).append([event])


@pytest.mark.parametrize("embedder", ["builtin", "none"])
def test_words_in_every_form(deck, embedder):
    cases = {
        "retrying payment": "Payments are retried twice",
        "ERR_CONN_RESET": "ERR_CONN_RESET means the proxy dropped us",
        "ERR_RESET_CONN": "ERR_RESET_CONN is the older name",
        "what is E4012?": "We saw (E4012) on Monday",
        "E4013": "We saw (E4013) on Monday",
        "user by id": "Call getUserById first",
        "settings.py": "Edit src/app/settings.py, then restart",
        "C++": "The codec is in C++",
        "cafe": "Meet at the Café",
        "数据库迁移": "部署前必须先执行数据库迁移。",
        "キャッシュ": "ビルドの前にキャッシュを削除する",
        "배포": "배포는 화요일에 합니다",
        "memcached 是什么": "Memcached is gone",
        "redis": "用Ｒｅｄｉｓ做缓存",
    }
    stored = add_memories(deck, *cases.values())
    deck = make_deck(deck.settings.store, embedder=embedder)
    for query, id_ in zip(cases, stored, strict=True):
        best = search_memories(deck, query, SCOPE).hits[0]
        assert (best.id, best.relevant) == (id_, True), query


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(st.text(st.characters()) | st.text("aB1_-./:+#'é库 "))
def test_a_text_holds_every_term_that_it_asks_for(text):
    assert set(query_terms(text)) <= set(terms(text))
    assert all(identifiers(text))


def test_real_questions_find_answers_and_nonsense_does_not(visible):
    deck = visible.deck("local")
    before = fingerprint(visible.store)
    scopes = {case["query"]: case["scope"] for case in visible.expected["searches"]}

    def relevant(query, like=None):
        found = search_memories(deck, query, scopes[like or query])
        assert found.mode == "hybrid"
        for hit in found.hits:
            assert hit.score == pytest.approx(sum(hit.factors.values()))
            assert hit.score < 1
        assert len({hit.id for hit in found.hits}) == 10
        return [hit.memory.text for hit in found.hits if hit.relevant]

    assert "cents" in relevant("how is money stored")[0]
    assert "库存" in relevant("库存 并发")[0]
    assert relevant("zebra xylophone") == relevant("熊猫喜欢吃竹子吗", like="库存 并发") == []
    assert fingerprint(visible.store) == before


def test_tie_breakers_settle_ties_and_bury_nothing(deck):
    [best] = add_memories(deck, "rotate the signing key", timestamp=1, importance=0.0)
    old, liked = add_memories(deck, *["rotate the logs"] * 2, timestamp=NOW - 900 * DAY)
    [new] = add_memories(deck, "rotate the logs", timestamp=NOW)
    assert ids(deck, "rotate the signing key") == [best, new, liked, old]
    for _ in range(5):
        vote(deck, best, feedbackType="wrong")
        vote(deck, old[:8], feedbackType="useful", helpful=1)
    assert ids(deck, "rotate the signing key") == [best, old, new, liked]
    assert ids(deck, "rotate the logs", weights=Weights(feedback=0))[0] == new


def test_filters_act_before_the_cut(deck):
    add_memories(deck, *(f"deploy {n}" for n in range(40)))
    far = "a long note that only mentions to deploy in passing"
    [decision] = add_memories(deck, far, category="decision")
    [labelled] = add_memories(deck, far, category="decision")
    [old] = add_memories(deck, far, timestamp=5)
    [hidden] = add_memories(deck, "deploy", status="disabled")
    [shared] = add_memories(deck, far, scope="global", tags="ops,infra")
    [foreign] = add_memories(deck, "deploy", scope="project:other")
    deck.store.table(ATTRIBUTES).append([attribute_row(labelled, "procedure", ["Release", "x"])])

    for query in ("deploy", ""):
        for expected, filters in (
            ([decision], Filters(kinds=["decision"])),
            ([labelled], Filters(kinds=["procedure"], labels=["release", "y"])),
            ([], Filters(kinds=["decision"], labels=["release"])),
            ([shared], Filters(labels=["infra"])),
            ([], Filters(labels=["infra"], with_global=False)),
            ([old], Filters(since=5, until=5)),
            ([hidden], Filters(statuses=["disabled"])),
        ):
            assert ids(deck, query, limit=2, filters=filters) == expected
    assert not {hidden, foreign} & set(ids(deck, "deploy", limit=99))
    assert ids(deck, "deploy", scope=None, limit=1) == [foreign]
    assert ids(deck, " ", limit=2) == [shared, labelled]


def test_follows_commits_and_scores_as_a_fresh_index_would(deck):
    first = add_memories(deck, *(f"note {n} about topic{n % 7}" for n in range(120)))
    then = deck.memories()
    for n in range(10):
        [new] = add_memories(deck, f"topic3 gadget{n}")
        deck.store.table(MEMORIES).delete([first[n]])
        assert ids(deck, f"gadget{n}", limit=1) == [new]
    fresh = make_deck(deck.settings.store)
    assert search_memories(deck, "topic3 note", SCOPE) == search_memories(
        fresh, "topic3 note", SCOPE
    )
    assert ids(deck, "note 0 about topic0", limit=1, memories=then) == first[:1]


@pytest.mark.parametrize(
    "damage",
    [
        {"embeddingModel": "another"},
        {"vectorDim": 768},
        {"vector": np.zeros(256)},
        {"vector": None},
        {"vector": [1.0] * 100 + [None] * 156},
    ],
)
def test_an_unfit_vector_is_never_compared_but_its_words_are(deck, damage):
    [unfit] = add_memories(deck, "zebra crossing", **damage)
    [sound] = add_memories(deck, "something else")
    found = search_memories(deck, "zebra crossing", SCOPE)
    assert [(h.id, h.cosine is None) for h in found.hits] == [(unfit, True), (sound, False)]
    assert "1 memory matched by words alone" in found.notices[0]
    assert ids(deck, "something") == [sound]


def test_goes_on_by_words_and_says_why(deck, monkeypatch):
    _, match = add_memories(deck, "alpha", "beta", embeddingModel="scripted")

    def notice():
        found = search_memories(make_deck(deck.settings.store, embedder=None), "beta", SCOPE)
        assert (found.mode, [hit.id for hit in found.hits]) == ("lexical", [match])
        return found.notices[0]

    with ModelServer(width=64) as server:
        server.serve_embeddings(monkeypatch, model="another")
        assert "(the store has scripted)" in notice()
        assert not server.requests
        server.serve_embeddings(monkeypatch)
        assert "64 dimensions" in notice()
    assert "cannot be reached" in notice()


def test_neighbours_lend_only_within_a_session_that_keeps_to_a_subject(deck):
    for n, subject in enumerate(("kayak", "violin", "garden", "chess", "pottery", "marathon")):
        add_memories(
            deck, *(f"{subject} {subject}s {n}{m}" for m in range(6)), sourceSessionId=subject
        )
    question, answer = add_memories(deck, "which zeppelin?", "blue one", sourceSessionId="s")
    [stranger] = add_memories(deck, "blue one too", sourceSessionId="t")
    hits = search_memories(deck, "zeppelin", SCOPE, limit=99).hits
    assert [hit.id for hit in hits[:2]] == [question, answer]
    assert next(hit for hit in hits if hit.id == stranger).factors["neighbours"] == 0

    unrelated = [f"{n * 7919:x}" for n in range(1000, 1040)]
    add_memories(deck, *unrelated, "zeppelin", "blue", scope="jumble", sourceSessionId="s")
    assert not any(
        hit.factors["neighbours"] for hit in search_memories(deck, "zeppelin", "jumble").hits
    )


def test_any_text_can_be_a_query(deck):
    assert ids(deck, "anything") == []
    stored = add_memories(deck, *HOSTILE_TEXTS, "", "!!!")
    for text, id_ in zip(HOSTILE_TEXTS, stored, strict=False):
        assert ids(deck, text)[0] == id_
    assert len(ids(deck, "'; -- \0 \ud800 (*")) == len(HOSTILE_TEXTS)


def test_says_why_a_memory_was_not_returned(deck):
    [oldest] = add_memories(deck, "zebra crossing")
    filler = add_memories(deck, *(f"note {n}" for n in range(1000)))
    [hidden] = add_memories(deck, "zebra", status="disabled")
    [foreign] = add_memories(deck, "zebra", scope="project:other")
    query = embed_query(deck, "zebra crossing")
    own = search_memories(deck, query, SCOPE, limit=1)
    plugin_results = deck.agent.ranking.search(query, SCOPE, 1)
    for id_, own_reason, plugin_reason in (
        (oldest, "Returned at rank 1. Relevant.", "newest 1,000 rows"),
        (filler[0], "the cut is at 1", "Not injected"),
        (hidden, "it is disabled", "it is disabled"),
        (foreign, "does not reach", "does not reach"),
    ):
        memory = deck.memories().get(id_)
        assert own_reason in explain(own, memory).reason
        assert plugin_reason in plugin_results.explain(memory).reason
    narrowed = search_memories(deck, query, SCOPE, filters=Filters(kinds=["fact"]))
    assert "kind filter" in explain(narrowed, deck.memories().get(oldest)).reason


def test_indexing_many_words_shows_progress_and_can_be_cancelled(deck, monkeypatch):
    monkeypatch.setattr("memdeck_core.search.word_index._TEXTS_PER_PROGRESS_STEP", 2)
    wanted, *_ = add_memories(deck, "alpha", "beta", "gamma")

    def cancel(stage, done, total):
        if stage == "Indexing words":
            raise CancelledError

    with pytest.raises(CancelledError):
        search_memories(deck, "alpha", SCOPE, progress=cancel)
    assert search_memories(deck, "alpha", SCOPE).hits[0].id == wanted

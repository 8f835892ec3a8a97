import shutil
import uuid

import numpy as np
import pytest

from memdeck_core.actions.erasure.erase import plan_erase
from memdeck_core.actions.maintenance import plan_reindex
from memdeck_core.config.sections import Stages
from memdeck_core.deck import Deck
from memdeck_core.doctor.checks import check_search_indexes
from memdeck_core.journal.applying import apply
from memdeck_core.library.opening import load_settings
from memdeck_core.progress import no_progress
from memdeck_core.search import (
    Filters,
    embed_query,
    expand_memories,
    explain,
    indexed,
    search_memories,
    similar_pairs,
)
from memdeck_core.search import indexed as candidates
from memdeck_core.search.query import Query
from memdeck_core.search.ranker import Ranker
from memdeck_core.search.results import INDEXES
from memdeck_core.store import indexes
from memdeck_core.store.maintenance import upkeep
from memdeck_core.store.tables.common import MEMORIES
from tests.support import outside
from tests.support.model_server import ModelServer
from tests.support.s3 import s3_server
from tests.support.stores import NOW, SCOPE, add_memories, fingerprint, make_deck

WORDS = [a + b + c + "k" for a in "bdfglmnprt" for b in "aiou" for c in "lmnrs"]
QUERIES = [" ".join(WORDS[start : start + 3]) for start in range(0, 200, 25)]
RARE = ("Call loadWidget after ERR_4711 in shop/cart.py", "部署前必須先執行資料庫遷移。")


def decks(store):
    """Return a deck that uses the indexes, and one that searches exactly."""
    environs = ({"MEMDECK_SEARCH_INDEXED_FROM": "500"}, {})
    settings = (load_settings(store=store, embedder="builtin", environ=e) for e in environs)
    return [Deck(each, clock=lambda: NOW) for each in settings]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Build an indexed store whose sessions keep to a few words, so neighbours lend score."""
    folder = tmp_path_factory.mktemp("large")
    deck = make_deck(folder / "store", environ={"HOME": str(folder)})
    random = np.random.default_rng(0)

    def texts(count):
        subjects = random.choice(WORDS, (count // 4, 3)).repeat(4, axis=0)
        return [" ".join([*subject, *random.choice(WORDS, 4)]) for subject in subjects]

    add_memories(deck, *RARE, *texts(1000))
    add_memories(deck, *texts(200), category="decision")
    add_memories(deck, *texts(100), status="disabled")
    add_memories(deck, *texts(100), scope="small")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(indexes, "_ROWS_IN_A_CELL", 100)
        indexes.index_memories(deck.store.table(MEMORIES))
    return folder / "store"


@pytest.fixture
def store(built, tmp_path, monkeypatch):
    """Copy the store, and make shortlists a small part of it, as in a really large one."""
    monkeypatch.setattr(candidates, "CANDIDATES", 40)
    monkeypatch.setattr(candidates, "NEAREST", 100)
    monkeypatch.setattr(candidates, "_FEW_ENOUGH_TO_READ", 50)
    monkeypatch.setattr(indexed, "_SAMPLE_SIZE", 64)
    return shutil.copytree(built, tmp_path / "large")


def ids(found):
    return [hit.id for hit in found.hits]


@pytest.mark.parametrize(
    ("scope", "filters"),
    [
        (None, Filters()),
        (SCOPE, Filters(kinds=["decision"])),
        (SCOPE, Filters(statuses=["disabled"])),
        (None, Filters(until=NOW - 86_400_000 + 30_000)),
    ],
)
def test_it_ranks_as_the_exact_search_does_and_writes_nothing(store, scope, filters):
    (large, exact) = decks(store)
    before = fingerprint(store)
    in_top_ten = []
    for query in [*QUERIES, ""]:
        found, truth = (
            search_memories(deck, query, scope, filters=filters) for deck in (large, exact)
        )
        assert len(found.ranking.corpus) < len(truth.ranking.corpus) / 3
        assert (INDEXES in found.stages, truth.stages) == (bool(query), ())
        assert len(found.hits) == 10
        for hit in found.hits:
            explained = explain(truth, hit.memory)
            assert explained.rank is not None, "It passes the filters."
            assert hit.score == pytest.approx(explained.hit.score, abs=0.03)
            in_top_ten.append(explained.rank <= 10)
    assert np.mean(in_top_ten) >= 0.95
    assert fingerprint(store) == before


def test_neither_every_text_nor_every_vector_is_read(store, monkeypatch):
    large, exact = decks(store)
    truths = [ids(search_memories(exact, QUERIES[0], scope)) for scope in ("small", SCOPE)]
    snapshot = large.memories().snapshot
    whole_read = type(snapshot).read

    def read(self, columns=None):
        assert self.spec is not MEMORIES or not {"text", "vector"} & set(columns or ["text"])
        return whole_read(self, columns)

    monkeypatch.setattr(type(snapshot), "read", read)
    small = search_memories(large, QUERIES[0], "small")
    assert (ids(small), small.stages) == (truths[0], ())
    assert ids(search_memories(large, QUERIES[0], SCOPE))[0] == truths[1][0]


@pytest.mark.parametrize("query", ["ERR_4711", "cart.py", "loadWidget", "資料庫遷移"])
def test_identifiers_and_chinese_are_found_by_words_alone(store, query):
    large, _ = decks(store)
    found = search_memories(large, embed_query(make_deck(store, embedder="none"), query), SCOPE)
    assert found.stages == (INDEXES,)
    assert found.hits[0].memory.text == (RARE[0] if query.isascii() else RARE[1])
    assert found.hits[0].relevant


@pytest.mark.parametrize("word", ["widgets", "oauth", "between"])
def test_words_alone_find_a_part_of_a_name_and_a_word_that_lance_would_drop(store, word):
    large, exact = decks(store)
    texts = ("Call renderWidgetTree first", "It raises `GitHubOauthError`.", "Wait between tries")
    add_memories(large, *texts, *WORDS)
    add_memories(large, *texts, scope="other")
    apply(large, plan_reindex(large))
    large.store.table(MEMORIES).delete(large.memories().rows["id"][:1].to_pylist())
    add_memories(large, *(f"{text}, since the indexes" for text in texts), *WORDS)
    found, truth = (search_memories(deck, Query(word), SCOPE) for deck in (large, exact))
    assert found.stages == (INDEXES,)
    assert len(truth.hits) == 2
    assert ids(found) == ids(truth)


def test_odd_queries_and_filters_do_not_upset_the_indexes(store):
    large, exact = decks(store)
    late = add_memories(large, *(f"late {n}" for n in range(60)), category="entity")
    zero = Query("bamk", np.zeros(256, np.float32), large.embedder().model)
    for query in ("!!!", "the", "' OR \"", "a\0b \udcff the", " ".join(WORDS), zero):
        found = search_memories(large, query, SCOPE)
        assert (found.stages, found.notices) == ((INDEXES,), ())
        assert bool(found.hits) == bool(search_memories(exact, query, SCOPE).hits)
    found = search_memories(large, "the late 7", SCOPE, filters=Filters(kinds=["entity"]))
    assert (ids(found)[0], found.notices) == (late[7], ())
    assert len(search_memories(large, QUERIES[0], SCOPE, limit=5000).hits) == 1262


def test_changes_since_the_indexes_were_built_count(store):
    large, exact = decks(store)
    gone = ids(search_memories(large, QUERIES[0], SCOPE))[0]
    table = exact.store.table(MEMORIES)
    table.delete([gone])
    [new] = add_memories(exact, "Wildebeest migrate in spring")
    add_memories(exact, "Wildebeest migrate in spring", scope="other")
    for _ in range(2):
        for query in ("wildebeest", embed_query(make_deck(store, embedder="none"), "wildebeest")):
            found = search_memories(large, query, SCOPE)
            assert (ids(found)[0], found.stages) == (new, (INDEXES,))
            assert {hit.memory.scope for hit in found.hits} == {SCOPE}
        assert (
            ids(search_memories(large, QUERIES[0], SCOPE))[:3]
            == ids(search_memories(exact, QUERIES[0], SCOPE))[:3]
        )
        upkeep.compact(table)


def test_the_optional_stages_reach_beyond_the_first_shortlist(store, monkeypatch):
    answers = {
        "Rewritten": {"query": RARE[0]},
        "Imagined": {"memories": [RARE[0]]},
        "Questions": {"questions": ["which wildebeest"]},
    }
    with ModelServer(chat=lambda request: answers[request.shape]) as server:
        server.serve_chat(monkeypatch)
        monkeypatch.setenv("MEMDECK_SEARCH_INDEXED_FROM", "500")
        large = make_deck(store)
        [wanted] = add_memories(large, RARE[0] + " again")
        add_memories(large, "The last row is always in the sample.")
        apply(large, plan_reindex(large))
        assert search_memories(large, QUERIES[0], SCOPE).ranking.corpus.index_of(wanted) is None
        assert wanted in ids(search_memories(large, QUERIES[0], SCOPE, stages=Stages(rewrite=True)))
        imagined = search_memories(large, QUERIES[0], SCOPE, stages=Stages(hyde=True))
        assert explain(imagined, large.memories().find(wanted)).hit.factors["hyde"] > 0.2
        expand_memories(large, [wanted])
        assert wanted in ids(search_memories(large, "which wildebeest", SCOPE))


def test_what_is_built_on_search_agrees(store):
    large, exact = decks(store)
    query = embed_query(large, QUERIES[1])
    ranker = Ranker(learned={"untuned": 1, "previous": 0.2})
    tuned, truth = (search_memories(deck, query, SCOPE, ranker=ranker) for deck in (large, exact))
    assert len(set(ids(tuned)) & set(ids(truth))) >= 8
    plugin_results, truth = (deck.agent.ranking.search(query, SCOPE, 20) for deck in (large, exact))
    assert plugin_results.relevant == truth.relevant != frozenset()
    far = large.memories().find(ids(search_memories(exact, RARE[1], SCOPE))[0])
    assert "indexes" in explain(search_memories(large, query, SCOPE), far).reason
    assert explain(search_memories(large, query, SCOPE, including=[far.id]), far).hit


def test_without_usable_indexes_it_is_exact_and_the_doctor_advises(store):
    large, exact = decks(store)
    assert check_search_indexes(large, no_progress).status == "ok"
    add_memories(large, *map(str, range(200)))
    assert "200 of 1,602" in check_search_indexes(large, no_progress).detail
    outside.dataset(large).drop_index("vector")
    found = search_memories(large, QUERIES[0], SCOPE)
    assert (found.hits, found.stages) == (search_memories(exact, QUERIES[0], SCOPE).hits, ())
    assert check_search_indexes(exact, no_progress).status == "ok"
    advice = check_search_indexes(large, no_progress)
    assert advice.status == "advice"
    apply(large, advice.fix(large, no_progress))
    assert search_memories(large, QUERIES[0], SCOPE).stages == (INDEXES,)


def test_lost_index_files_cost_only_speed(store):
    shutil.rmtree(store / "memories.lance" / "_indices")
    large, exact = decks(store)
    found = search_memories(large, QUERIES[0], SCOPE)
    assert found.hits == search_memories(exact, QUERIES[0], SCOPE).hits
    assert "memdeck reindex" in found.notices[0]


def test_an_erased_word_leaves_the_text_index(store):
    large, _ = decks(store)
    apply(large, plan_erase(large, ids(search_memories(large, "ERR_4711", SCOPE, limit=1))))
    found = search_memories(large, "loadWidget", SCOPE)
    assert found.stages == (INDEXES,)
    assert not any(hit.coverage for hit in found.hits)
    assert outside.files_holding(store, "loadwidget") == []


def test_close_pairs_through_the_index(store, monkeypatch):
    deck, _ = decks(store)
    add_memories(deck, *deck.memories().rows["text"][:50].to_pylist())
    memories = deck.memories()

    def found():
        batches = similar_pairs.close_pairs(memories, memories.rows, 0.8)
        return {pair for b in batches for pair in zip(b.first, b.second, strict=True)}

    truth = found()
    assert similar_pairs.approximation_notice(memories, memories.rows) is None
    monkeypatch.setattr(similar_pairs, "INDEXED_FROM", 500)
    assert "approximate" in similar_pairs.approximation_notice(memories, memories.rows)
    work = similar_pairs.pair_blocks(memories, memories.rows, np.arange(memories.rows.num_rows))
    assert len(list(work)) > 10
    assert len(truth) >= 50
    assert found() <= truth
    assert len(found()) >= 0.98 * len(truth)


@pytest.mark.slow
def test_on_object_storage(store, monkeypatch):
    local, _ = decks(store)
    with s3_server() as s3:
        for name, value in s3.environ.items():
            monkeypatch.setenv(name, value)
        remote, _ = decks(s3.upload(store, uuid.uuid4().hex))
        found = search_memories(remote, QUERIES[0], SCOPE)
        assert (found.hits, found.stages) == (
            search_memories(local, QUERIES[0], SCOPE).hits,
            (INDEXES,),
        )
        monkeypatch.setattr(similar_pairs, "INDEXED_FROM", 500)
        memories = remote.memories()
        assert similar_pairs.approximation_notice(memories, memories.rows)
        assert list(similar_pairs.close_pairs(memories, memories.rows, 0.7))

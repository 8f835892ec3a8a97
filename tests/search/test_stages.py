import shutil

import pytest

from memdeck_core.config.sections import Stages
from memdeck_core.errors import ModelError
from memdeck_core.models.local import choose_reranker
from memdeck_core.search import Filters, expand_memories, search_memories
from memdeck_core.search.engine import stream_search
from memdeck_core.store.arrow import with_column
from memdeck_core.store.tables.common import MEMORIES
from tests.support.model_server import ModelServer, Reply
from tests.support.stores import SCOPE, add_memories, make_deck

ANSWERS = {
    "Rewritten": {"query": "amounts in cents"},
    "Imagined": {"memories": ["Amounts are integer cents"]},
}


@pytest.fixture
def server(monkeypatch):
    with ModelServer(chat=lambda request: ANSWERS[request.shape]) as server:
        server.serve_chat(monkeypatch)
        yield server


@pytest.mark.parametrize("stage", ["rewrite", "hyde"])
def test_a_chat_stage_finds_other_words_and_keeps_to_the_filters(server, deck, stage):
    [wanted] = add_memories(deck, "Amounts are integer cents", category="fact")
    add_memories(deck, "Monet painted lilies", "Deploy on Tuesday", category="fact")
    add_memories(deck, "Amounts are integer cents", category="other")
    options = {"stages": Stages(**{stage: True}), "filters": Filters(kinds=["fact"]), "limit": 1}
    stream = stream_search(deck, "money", SCOPE, **options)
    first = next(stream)
    assert not server.requests
    [final] = stream
    assert first.hits[0].id != wanted == final.hits[0].id
    assert final.stages == (stage,)
    if stage == "hyde":
        assert final.hits[0].factors["hyde"] == pytest.approx(0.25)


def test_stages_that_fail_are_skipped(server, deck, monkeypatch, tmp_path):
    monkeypatch.setenv("MEMDECK_RERANKER", str(tmp_path))
    deck = make_deck(deck.settings.store)
    add_memories(deck, "alpha", "beta")
    server.script += [Reply({"error": "no such model"}, 404), Reply({"choices": []})]
    results = search_memories(deck, "beta", SCOPE, stages=Stages(True, True, True))
    assert results.hits == search_memories(deck, "beta", SCOPE).hits
    assert [notice.split()[2] for notice in results.notices] == ["rewrite", "hyde", "rerank"]


@pytest.mark.slow
def test_the_reranker_prefers_an_answer_and_loads_from_a_folder(deck, monkeypatch, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    query = "how many people live in Berlin"
    echo, answer = add_memories(
        deck, "People ask how to live in Berlin", "Berlin has a population of 3.5 million."
    )
    first, final = stream_search(deck, query, SCOPE, stages=Stages(rerank=True))
    assert (first.hits[0].id, final.hits[0].id, final.notices) == (echo, answer, ())

    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        shutil.copy(try_to_load_from_cache("cross-encoder/ms-marco-MiniLM-L6-v2", name), tmp_path)
    monkeypatch.setenv("MEMDECK_RERANKER", str(tmp_path))
    from_folder = choose_reranker(make_deck(deck.settings.store).settings)
    assert from_folder.score(query, ["x"]) == choose_reranker(deck.settings).score(query, ["x"])


def test_expansions_are_cached_and_retire_with_their_text(server, deck):
    server.chat = lambda request: {"questions": ["which wildebeest"]}
    wanted, other = add_memories(deck, "Amounts are integer cents", "which wild guess")

    def best(**options):
        return search_memories(deck, "which wildebeest", SCOPE, **options).hits[0].id

    assert expand_memories(deck, [wanted]).done == [wanted]
    assert expand_memories(deck, [wanted]).cached == [wanted]
    assert (best(), best(stages=Stages(expansions=False))) == (wanted, other)
    assert len(server.requests) == 1

    deck.store.table(MEMORIES).rewrite([wanted], lambda rows: with_column(rows, "text", [["new"]]))
    assert best() == other


def test_expanding_gives_up_on_a_failing_model_and_keeps_what_it_has(server, deck):
    ids = add_memories(deck, *"abcdef")
    server.chat = lambda request: {"questions": ["q"] if request.data["note"] == "a" else []}
    with pytest.raises(ModelError, match="is empty"):
        expand_memories(deck, ids)
    assert len(server.requests) == 4
    assert expand_memories(deck, ids[:1]).cached == ids[:1]

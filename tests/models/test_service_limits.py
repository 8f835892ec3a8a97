"""Servers with a small context, a small batch or fewer features, and services nobody named."""

import pytest
from pydantic import BaseModel

from memdeck_core.capture.candidate import Candidate, Origin
from memdeck_core.capture.extraction import ingest_facts
from memdeck_core.config.sections import ChatSettings
from memdeck_core.episodes.reviews import ask_for_ratings
from memdeck_core.episodes.tables import rows_where
from memdeck_core.errors import ModelError
from memdeck_core.library.opening import load_settings
from memdeck_core.models.chat import Chat, TooLongError, require_chat
from memdeck_core.models.choose import choose_embedder
from memdeck_core.search.prompts import rewrite
from memdeck_core.store.tables.episodes import EPISODES
from tests.support.episodes import converse, episodes, facts, queued, scripted
from tests.support.model_server import ModelServer, Reply, chat_reply
from tests.support.stores import SCOPE, make_deck

PROSE = "We went over the plan for the release and what is left to do. "
CHINESE = "我们讨论了发布计划以及剩下要做的事情。"


class Title(BaseModel):
    title: str


def chat(server):
    return Chat(ChatSettings(model="m", base_url=f"{server.url}/v1"))


def tokens(request):
    return sum(len(message["content"].encode()) for message in request.body["messages"]) * 2 // 7


def with_usage(answer, prompt_tokens):
    return Reply({**chat_reply(answer).body, "usage": {"prompt_tokens": prompt_tokens}})


def like_ollama(context, kept):
    """Answer as the scripted model does, but with nonsense once the prompt is cut to `kept`."""

    def answer(request):
        if tokens(request) <= context:
            return with_usage(scripted(request), tokens(request))
        segment = {"num_messages": 99, "title": "Nonsense", "summary": "Nonsense"}
        return with_usage({"segments": [segment], "actions": []}, kept)

    return answer


def long_talk(filler):
    topics = ["Work"] * 10 + ["Home"] * 10
    texts = [f"{topic}: point {n}. {filler}".strip() for n, topic in enumerate(topics)]
    texts[-2] += " I live in Porto."
    return texts


@pytest.mark.slow
@pytest.mark.parametrize("filler", [PROSE * 18, CHINESE * 58], ids=["English", "Chinese"])
def test_a_long_conversation_fits_the_context_and_loses_no_message(filler, monkeypatch, tmp_path):
    texts = long_talk(filler)
    with ModelServer(chat=like_ollama(4096, 4096)) as server:
        server.serve_chat(monkeypatch)
        deck = make_deck(tmp_path / "store")
        converse(deck, *texts)
    assert max(tokens(r) + r.body["max_tokens"] for r in server.requests) <= 4096
    segmenting = [r for r in server.requests if r.shape == "Segmentation"]
    assert {m["content"] for r in segmenting for m in r.data["messages"]} == set(texts)
    assert [text for episode in episodes(deck) for text in episode["contents"]] == texts
    assert queued(deck) == []
    assert list(facts(deck)) == ["The user lives in Porto."]


@pytest.mark.slow
@pytest.mark.parametrize("kept", [2048, 1026])
def test_an_answer_to_a_cut_prompt_is_discarded(kept, monkeypatch, tmp_path):
    texts = long_talk(PROSE * 18)
    with ModelServer(chat=like_ollama(2048, kept)) as server:
        server.serve_chat(monkeypatch)
        deck = make_deck(tmp_path / "store")
        converse(deck, *texts)
    assert max(tokens(request) for request in server.requests) > 2048
    assert {episode["title"] for episode in episodes(deck)} == {"About work", "About home"}
    assert [text for episode in episodes(deck) for text in episode["contents"]] == texts
    assert list(facts(deck)) == ["The user lives in Porto."]


def test_a_fact_at_the_end_of_one_long_message_is_learned(monkeypatch, tmp_path):
    with ModelServer(chat=like_ollama(4096, 4096)) as server:
        server.serve_chat(monkeypatch)
        deck = make_deck(tmp_path / "store")
        converse(deck, f"Home: {PROSE * 300} I live in Porto.")
    assert list(facts(deck)) == ["The user lives in Porto."]


@pytest.mark.slow
def test_a_review_in_parts_rates_every_episode_by_its_best_part(monkeypatch, tmp_path):
    def rate(request):
        if request.shape != "EpisodeReview":
            return scripted(request)
        rating = "easy" if "point 9." in str(request.data["conversation"]) else "again"
        ids = [memory["memory_id"] for memory in request.data["memories"]]
        return {"ratings": [{"memory_id": id_, "rating": rating} for id_ in ids]}

    due = [{"id": f"episode {n}", "text": PROSE * 6} for n in range(20)]
    queries = {row["id"]: ["what is left?"] for row in due}
    with ModelServer(chat=rate) as server:
        server.serve_chat(monkeypatch)
        deck = make_deck(tmp_path / "store")
        converse(deck, *long_talk(PROSE * 18))
        since = rows_where(deck, EPISODES)
        ratings = ask_for_ratings(require_chat(deck.settings), due, queries, since)
    assert ratings == dict.fromkeys(queries, "easy")
    assert max(tokens(r) + r.body["max_tokens"] for r in server.requests) <= 4096


def test_extraction_reads_all_of_a_long_turn(monkeypatch, tmp_path):
    text = " ".join(f"Shelf {n} holds the spare parts for the van." for n in range(500))
    with ModelServer(chat=lambda request: {"facts": []}) as server:
        server.serve_chat(monkeypatch)
        turn = Candidate(text=text, scope=SCOPE, origin=Origin.USER, source="ingest")
        ingest_facts(make_deck(tmp_path / "store"), [turn])
    pieces = [turn["text"] for request in server.requests for turn in request.data["turns"]]
    assert "".join(pieces) == text
    assert max(tokens(r) + r.body["max_tokens"] for r in server.requests) <= 4096


def test_a_long_query_is_shortened_to_fit():
    with ModelServer(chat_reply({"query": "plans"})) as server:
        assert rewrite(chat(server), CHINESE * 300) == "plans"
    assert server.requests[0].data == {"query": (CHINESE * 300)[:2000]}


@pytest.mark.parametrize(
    "reply",
    [
        with_usage({"title": "a"}, 4096),
        with_usage({"title": "a"}, 2050),
        with_usage({"title": "a"}, 900),
        Reply({"error": {"message": "the request exceeds the available context size"}}, 400),
    ],
)
def test_a_cut_or_a_refusal_for_length_names_the_setting(reply):
    with ModelServer(reply) as server, pytest.raises(TooLongError, match=r"chat\.contextTokens"):
        chat(server).ask("Name it.", PROSE * 120, Title)


@pytest.mark.parametrize(
    ("lacks", "status", "kind", "effort"),
    [
        ((), 400, "json_schema", "none"),
        (("json_schema",), 400, "json_object", "none"),
        (("json_schema",), 500, "json_object", "none"),
        (("reasoning_effort",), 422, "json_schema", None),
        (("json_schema", "reasoning_effort"), 400, "json_object", None),
    ],
)
def test_a_feature_that_the_server_lacks_is_left_out_from_then_on(lacks, status, kind, effort):
    def answer(request):
        if any(feature in str(request.body) for feature in lacks):
            return Reply({"error": {"message": "Bad response_format or other field"}}, status)
        return {"title": "a"}

    with ModelServer(chat=answer) as server:
        client = chat(server)
        assert client.ask("Name it.", {}, Title).value.title == "a"
        server.requests.clear()
        client.ask("Name it.", {}, Title)
    [request] = server.requests
    assert request.body["response_format"]["type"] == kind
    assert request.body.get("reasoning_effort") == effort


def test_a_stray_refusal_does_not_turn_thinking_back_on():
    answer = chat_reply({"title": "a"})
    with ModelServer(answer, Reply({"error": "no"}, 400), answer, answer) as server:
        client = chat(server)
        for _ in range(3):
            client.ask("Name it.", {}, Title)
    efforts = [request.body.get("reasoning_effort") for request in server.requests]
    assert efforts == ["none", "none", None, "none"]


def test_a_server_that_takes_ten_texts_gets_ten(monkeypatch):
    texts = [f"note number {n}" for n in range(35)]
    with ModelServer(Reply({"error": {"message": "At most 10 texts"}}, 400)) as server:
        server.serve_embeddings(monkeypatch, provider="openai")
        embedder = choose_embedder(load_settings(), None)
        assert embedder.embed(texts).tolist() == server.vectors(texts)
        embedder.embed(texts[:12])
    assert [len(r.body["input"]) for r in server.requests] == [32, 10, 10, 10, 5, 10, 2]


@pytest.mark.parametrize(
    ("stored", "asked"), [("text-embedding-v4", None), (None, "text-embedding-v4")]
)
def test_a_models_name_never_chooses_a_hosted_service(stored, asked):
    embedder = choose_embedder(load_settings(), stored, asked)
    with pytest.raises(ModelError, match=r"nothing was sent.*--embedder openai"):
        embedder.embed(["a private question"])


def test_another_vendors_key_is_not_offered_to_openai(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "of-another-vendor")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:1/v1")
    embedder = choose_embedder(load_settings(embedder="openai"), "text-embedding-v4")
    assert embedder._service._key == ""

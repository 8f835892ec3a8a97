import logging
import os
import shutil
import subprocess

import numpy as np
import pytest

from memdeck_core.errors import ModelError
from memdeck_core.library.opening import load_settings
from memdeck_core.models.builtin import BUILTIN_MODEL
from memdeck_core.models.choose import EMBEDDER_FACTORIES, choose_embedder
from memdeck_core.models.embedder import EMBEDDERS
from memdeck_core.models.remote import OllamaEmbedder, OpenAIEmbedder
from memdeck_core.models.service import ModelService
from tests.support.cli import PROGRAM
from tests.support.model_server import HANG, HANG_UP, ModelServer, Reply

KEY = "made-up-key-0123456789"


def ollama(server, waits=None, timeout=30):
    sleep = (waits if waits is not None else []).append
    return OllamaEmbedder(ModelService("Ollama", server.url, remedy="", sleep=sleep), "m", timeout)


def openai(server):
    service = ModelService(
        "OpenAI", f"{server.url}/v1", remedy="", api_key=KEY, sleep=lambda _: None
    )
    return OpenAIEmbedder(service, "m", 30)


@pytest.mark.parametrize("client", [ollama, openai])
def test_batches_keep_their_order(client):
    texts = [f"text {n}" for n in range(40)]
    with ModelServer() as server:
        vectors = client(server).embed([*texts, "", "长" * 50_000, "\ud800"])
    assert np.allclose(vectors[:40], server.vectors(texts))
    sent = [request.body["input"] for request in server.requests]
    assert list(map(len, sent)) == [32, 11]
    assert all(0 < len(text.encode()) <= client(server).max_text_bytes for text in sent[1])


@pytest.mark.parametrize(
    ("headers", "wait"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "7", "retry-after-ms": "1500"}, 1.5),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"Retry-After": "soon"}, pytest.approx(0.22, abs=0.04)),
    ],
)
def test_waits_as_long_as_asked(headers, wait):
    waits = []
    with ModelServer(Reply({"error": "busy"}, 429, headers), HANG_UP) as server:
        assert len(ollama(server, waits).embed(["a"])) == 1
    assert (waits[0], len(server.requests)) == (wait, 3)


@pytest.mark.parametrize(
    ("reply", "message", "requests"),
    [
        (Reply({"error": 'model "m" not found'}, 404), "not found", 1),
        (Reply({"error": "queue full"}, 503), "queue full", 3),
        (Reply({"error": "busy"}, 429, {"Retry-After": "60"}), "Try again later", 1),
        (Reply({"error": {"code": "insufficient_quota"}}, 429), "Add credit", 1),
        (Reply(b"<html>"), "JSON", 1),
        (Reply({"embeddings": [[1.0]]}), "1 vectors for 2", 1),
        (Reply({"embeddings": [[1.0], [1.0, 2.0]]}), "unequal", 1),
        (Reply({"embeddings": [[], []]}), "empty", 1),
        (Reply({"embeddings": [[1.0], [None]]}), "broken", 1),
    ],
)
def test_a_failure_names_its_cause(reply, message, requests):
    with ModelServer(*[reply] * 5) as server, pytest.raises(ModelError, match=message):
        ollama(server).embed(["a", "b"], hurry=True)
    assert len(server.requests) == requests


def test_a_change_of_width_and_a_repeated_index_are_noticed():
    twice = Reply({"data": [{"index": 0, "embedding": [1.0]}] * 2})
    with ModelServer(twice) as server:
        embedder = openai(server)
        with pytest.raises(ModelError, match="numbered"):
            embedder.embed(["a", "b"])
        embedder.embed(["a"])
        server.width = 8
        with pytest.raises(ModelError, match="8 dimensions after giving 256"):
            embedder.embed(["a"])


def test_a_silent_server_is_left_alone_for_a_while():
    with ModelServer(HANG) as server:
        embedder = ollama(server, timeout=1)
        for _ in range(3):  # Asked again, the server would answer.
            with pytest.raises(ModelError, match="did not answer within 1 s"):
                embedder.embed(["a"])


def test_an_old_ollama_gets_one_text_at_a_time():
    with ModelServer(Reply(b"404 page not found", 404)) as server:
        assert np.allclose(ollama(server).embed(["ab", "cd"]), server.vectors(["ab", "cd"]))


@pytest.mark.parametrize("status", [400, 401, 500])
def test_the_key_is_sent_and_never_shown(status, caplog):
    caplog.set_level(logging.DEBUG)
    echo = Reply({"error": {"message": f"Incorrect key {KEY}"}}, status)
    with ModelServer(*[echo] * 3) as server, pytest.raises(ModelError) as raised:
        openai(server).embed(["a"])
    assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
    assert KEY not in f"{raised.value} {caplog.text}"


def test_a_password_in_the_address_is_not_shown_nor_a_general_key_sent(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with ModelServer(Reply({}, 400)) as server, pytest.raises(ModelError) as raised:  # noqa: PT012
        server.url = server.url.replace("//", "//ada:hunter2@")
        server.serve_embeddings(monkeypatch, provider="openai")
        choose_embedder(load_settings(), None).embed(["a"])
    assert "hunter2" not in str(raised.value)
    assert server.requests[0].headers["Authorization"].startswith("Basic ")


@pytest.mark.parametrize(
    ("asked", "plugin_model", "store_model", "kind", "model"),
    [
        (None, None, None, "Local", "all-minilm"),
        (None, None, "all-minilm:latest", "Local", "all-minilm"),
        (None, None, "mxbai-embed-large", "Ollama", "mxbai-embed-large"),
        (None, None, "text-embedding-3-small", "Unconfigured", "text-embedding-3-small"),
        ("openai", None, "text-embedding-3-small", "OpenAI", "text-embedding-3-small"),
        (None, "theirs", "all-minilm", "Ollama", "theirs"),
        (None, "theirs", BUILTIN_MODEL, "Builtin", BUILTIN_MODEL),
        ("local", "theirs", "theirs", "Local", "all-minilm"),
        ("ollama", None, "all-minilm", "Ollama", "all-minilm"),
    ],
)
def test_choice(monkeypatch, asked, plugin_model, store_model, kind, model):
    if plugin_model:
        monkeypatch.setenv("LANCEDB_OPENCODE_PRO_EMBEDDING_MODEL", plugin_model)
    embedder = choose_embedder(load_settings(embedder=asked), store_model)
    assert (type(embedder).__name__, embedder.model) == (f"{kind}Embedder", model)


@pytest.mark.slow
def test_the_local_model_gives_the_plugins_vectors_also_from_a_folder(
    visible, tmp_path, monkeypatch
):
    from huggingface_hub import try_to_load_from_cache

    cases = visible.expected["searches"]
    queries, expected = [c["query"] for c in cases], [c["query_vector"] for c in cases]
    assert np.allclose(visible.deck("local").embedder().embed(queries), expected, atol=1e-5)

    (folder := tmp_path / "all-MiniLM-L6-v2").mkdir()
    monkeypatch.setenv("MEMDECK_LOCAL_EMBEDDER", str(folder))
    with pytest.raises(ModelError, match=r"has no onnx/model\.onnx"):
        visible.deck("local").embedder().embed(queries)
    for name in ("onnx/model.onnx", "tokenizer.json"):
        shutil.copy(try_to_load_from_cache("Xenova/all-MiniLM-L6-v2", name), folder)
    embedder = visible.deck("local").embedder()
    assert embedder.model == "all-minilm"
    assert np.allclose(embedder.embed(queries), expected, atol=1e-5)

    (folder / "model.onnx").write_bytes(b"cut short")
    with pytest.raises(ModelError, match="cannot be loaded"):
        visible.deck("local").embedder().embed(queries)


@pytest.mark.slow
def test_a_downloaded_model_needs_no_hub_and_a_missing_one_costs_only_the_vectors(
    visible, tmp_path
):
    visible.deck("local").embedder().embed(["downloads it, if need be"])
    command = [*PROGRAM, "search", "money", "--all-scopes", "--embedder", "local", "--json"]

    def run(**variables):
        environ = {**os.environ, "HF_HUB_OFFLINE": "1", **variables}
        return subprocess.run(command, env=environ, capture_output=True, text=True, check=True)

    assert '"hybrid"' in run().stdout
    without = run(HF_HUB_CACHE=str(tmp_path / "empty"))
    assert '"lexical"' in without.stdout
    assert "Could not download" in without.stderr


def test_every_name_that_help_offers_can_be_made():
    assert tuple(EMBEDDER_FACTORIES) == EMBEDDERS

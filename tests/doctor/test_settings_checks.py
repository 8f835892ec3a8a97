import json

import pytest

from memdeck_core.agents.opencode.checks import search_speed
from memdeck_core.doctor.run import run_checks
from memdeck_core.doctor.trials import run_trials
from memdeck_core.models.builtin import BUILTIN_MODEL
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.model_server import ModelServer, Reply
from tests.support.stores import add_memories, make_deck

SIDECAR = ".config/opencode/lancedb-opencode-pro.json"


def found(deck, name, embedder="builtin"):
    [check] = run_checks(make_deck(deck.settings.store, embedder=embedder), only=[name])
    return check.result


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, "utf-8")


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        (SIDECAR, '{"dbPath": "x",}', "not a valid JSON"),
        (SIDECAR, '\ufeff{"minCaptureChars": 90}', "byte-order mark"),
        (SIDECAR, '{"memory": {"minCaptureChars": 90}}', "top level"),
        (SIDECAR, '{"recencyBoost": false}', "retrieval.recencyBoost"),
        (SIDECAR, '{"retrieval.recencyBoost": false}', "as nested objects"),
        (SIDECAR, '{"retrieval": {"minscore": 0.5}}', "retrieval.minScore"),
        (SIDECAR + "c", "{}", "does not look there"),
        (".config/opencode/opencode.json", '{"memory": {"dbPath": "x"}}', "ignores memory.dbPath"),
    ],
)
def test_a_file_that_the_plugin_ignores(deck, home, file, text, said):
    write(home / file, text)
    result = found(deck, "settings-files")
    assert result.status == "problem"
    assert said in result.detail + result.remedy


def test_each_setting_with_its_origin_and_no_key(deck, home, monkeypatch):
    embedding = {"provider": "openai", "model": "m", "apiKey": "hunter2-hunter2"}
    write(home / SIDECAR, json.dumps({"embedding": embedding, "dedup": {"candidateLimit": 60}}))
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RRF_K", "30")
    assert found(deck, "settings-files").status == "ok"
    [check] = memdeck_json("doctor", "settings", *flags(deck))
    settings = {each["key"]: (each["value"], each["origin"]) for each in check["settings"]}
    assert settings["retrieval.rrfK"] == (30, "LANCEDB_OPENCODE_PRO_RRF_K")
    assert settings["embedding.model"] == ("m", str(home / SIDECAR))
    assert "hunter2" not in json.dumps(check)


def test_an_embedder_that_lacks_the_model_and_one_that_is_down(deck, monkeypatch):
    with ModelServer(Reply({"error": 'model "big" not found'}, 404)) as server:
        server.serve_embeddings(monkeypatch, "big")
        lacking = found(deck, "embedder", "ollama")
        assert (lacking.status, "ollama pull big" in lacking.remedy) == ("problem", True)
        assert found(deck, "embedder", "ollama").status == "ok"
    assert "cannot be reached" in found(deck, "embedder", "ollama").detail
    assert found(deck, "embedder", "none").status == "unchecked"


@pytest.mark.parametrize(
    ("server", "said"),
    [
        (lambda: ModelServer(), "Every vector has"),
        (lambda: ModelServer(width=512), "gives 512 dimensions"),
        (lambda: ModelServer(Reply({"embeddings": [[1.0] * 256]})), "unlike its stored vector"),
    ],
)
def test_another_model_under_the_same_name(deck, monkeypatch, server, said):
    add_memories(deck, "Use pnpm, not npm.")
    with server() as running:
        running.serve_embeddings(monkeypatch, BUILTIN_MODEL)
        assert said in found(deck, "dimensions", "ollama").detail


@pytest.mark.parametrize(
    ("seconds", "status", "remedy"),
    [
        ((0.1, 0.1, 0.1), "ok", ""),
        ((0.6, 0.1, 0), "problem", "compact"),
        ((0, 2, 0), "problem", "Embedding"),
    ],
)
def test_a_slow_search_is_blamed_on_its_slowest_stage(deck, monkeypatch, seconds, status, remedy):
    add_memories(deck, "Use pnpm, not npm.")
    readings = iter([sum(seconds[:stage]) for stage in range(4)] * 3)
    monkeypatch.setattr(search_speed, "perf_counter", lambda: next(readings))
    result = found(deck, "search-speed")
    assert (result.status, remedy in result.remedy) == (status, True)


def test_the_advice_is_borne_out_by_labels_it_never_saw_and_its_snippet_works(visible, home):
    deck = visible.deck("local")
    [check] = run_checks(deck, only=["ranking"])
    assert check.result.data["recommended"] == {"retrieval.recencyBoost": False}
    assert "sk-FAKE0000000000" not in check.result.detail

    answers = {turn["turn"]: set(turn["answer_in_memories"]) for turn in visible.expected["turns"]}
    needed = {recall["event_id"]: answers[recall["turn"]] for recall in visible.expected["recalls"]}
    present, advised = (
        sum(bool(needed[turn.turn.event_id] & turn.injected.keys()) for turn in trial.turns)
        for trial in run_trials(deck, [check.result.data["recommended"]])
    )
    assert (present, advised) == (2, 11)  # Of 13: the 14th is in a session that was deleted.

    pasted = json.loads(check.result.remedy.splitlines()[1])
    write(home / SIDECAR, json.dumps(json.loads((home / SIDECAR).read_text()) | pasted))
    assert run_checks(visible.deck("local"), only=["ranking"])[0].result.status == "ok"
    assert run_checks(visible.deck("none"), only=["ranking"])[0].result.status == "unchecked"


def test_trying_settings_of_one_s_own(visible, monkeypatch):
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_RETRIEVAL_MODE", "hybrid")
    options = ("--scope", "infra", *flags(visible.deck("local")))
    said = memdeck("try-settings", "retrieval.mode=vector", *options).stdout
    assert '{"retrieval": {"mode": "vector"}}' in said
    assert "Unset LANCEDB_OPENCODE_PRO_RETRIEVAL_MODE" in said
    assert "\n    + " in said
    for pair, hint in (("retrieval.mode=fast", "hybrid or vector"), ("dbPath=x", "KEY=VALUE")):
        assert hint in memdeck("try-settings", pair, *options, exit_code=1).stderr

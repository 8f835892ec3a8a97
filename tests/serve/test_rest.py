import json

import pytest

from memdeck.serve.guard import RateLimit
from memdeck_core import tools
from memdeck_core.journal.log import history
from memdeck_core.recalls.recalls import rebuild_recalls
from tests.support.model_server import ModelServer
from tests.support.serving import serving
from tests.support.stores import make_deck
from tests.support.tools import ORDERS

RULE = "Run the database migrations before each deploy."
ASKED = {"q": "database migrations"}


def events(response):
    assert response.headers["content-type"].startswith("text/event-stream")
    blocks = (block.split("\n") for block in response.text.strip().split("\n\n"))
    return {name.removeprefix("event: "): json.loads(data[6:]) for name, data in blocks}


def test_ingest_recall_and_delete(deck):
    with serving(deck) as served:
        client = served.client()
        stored = client.post("/ingest", json={"text": RULE, "labels": ["ops"]}).json()
        again = client.post("/ingest", json={"text": RULE}).json()
        held = client.post("/ingest", json={"text": f"Database migrations. {ORDERS}"}).json()
        outcomes = [reply["outcome"] for reply in (stored, again, held)]
        assert (outcomes, again["id"]) == (["stored", "skipped", "quarantined"], stored["id"])

        filters = {"kinds": "fact,entity", "labels": "ops", "top_k": 3}
        (result,) = client.get("/recall", params=ASKED | filters).json()["results"]
        assert (result["id"], result["text"], result["labels"]) == (stored["id"], RULE, ["ops"])
        blank = {"kinds": "", "labels": ""}
        assert len(client.get("/recall", params=ASKED | blank).json()["results"]) == 1
        assert client.get("/recall", params=ASKED | {"kinds": "episode"}).json()["results"] == []

        for id_ in (stored["id"], held["id"]):
            assert [client.delete(f"/memory/{id_}").status_code for _ in "12"] == [200, 404]
        assert client.get("/recall", params=ASKED).json()["results"] == []
    assert [action.kind for action in history(deck)] == ["discard", "delete"]
    logged = [(recall.evidence, len(recall.injected_ids)) for recall in rebuild_recalls(deck)]
    assert sorted(logged) == [("logged", 0)] * 2 + [("logged", 1)] * 2


def test_a_stream_gives_first_results_then_better_ones_and_logs_once(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMDECK_SEARCH_REWRITE", "1")
    with ModelServer(chat=lambda _: {"query": "database migrations deploy"}) as chat:
        chat.serve_chat(monkeypatch)
        deck = make_deck(tmp_path / "store")
        with serving(deck) as served:
            client = served.client()
            id_ = client.post("/ingest", json={"text": RULE}).json()["id"]
            stages = events(client.get("/recall/stream", params={"q": "shipping"}))
            reply = {"recall_id": stages["done"]["recall_id"], "reply": "Migrating."}
            assert client.post("/tools/memory_report_reply", json=reply).status_code == 200
    found = {name: [result["id"] for result in data["results"]] for name, data in stages.items()}
    assert list(found.items()) == [("results", []), ("reranked", [id_]), ("done", [id_])]
    assert [(list(r.injected_ids), r.reply) for r in rebuild_recalls(deck)] == [
        ([id_], "Migrating.")
    ]


def test_bad_input_names_the_field(deck):
    def body(content):
        headers = {"Content-Type": "application/json"}
        return "POST", "/ingest", {"content": content, "headers": headers}

    cases = [
        (422, "text", body(b"{}")),
        (422, "text", body(b'{"text": " "}')),
        (422, "text", body(b'{"text": "\\ud800"}')),
        (422, "body", body(b'{"text": ')),
        (422, "confidence", body(b'{"text": "a", "confidence": NaN}')),
        (422, "scope", body(b'{"text": "a", "scope": "a\\u0000"}')),
        (422, "user", body(b'{"text": "a", "user": "default"}')),
        (413, "body", body(b" " * 1_048_577)),
        (413, "body", body(iter([b" " * 600_000] * 2))),
        (422, "q", ("GET", "/recall", {})),
        (422, "top_k", ("GET", "/recall", {"params": {"q": "a", "top_k": 101}})),
        (422, "kinds.0", ("GET", "/recall/stream", {"params": {"q": "a", "kinds": "x"}})),
    ]
    with serving(deck) as served:
        client = served.client()
        for status, field, (method, path, options) in cases:
            response = client.request(method, path, **options)
            (fault,) = response.json()["errors"]
            assert (response.status_code, fault["field"]) == (status, field), fault
        for content in (b"[" * 100_000, b"\xff\xfe\xfd", b'{"\\ud800": 1}'):
            method, path, options = body(content)
            assert client.request(method, path, **options).status_code in (400, 422)
    assert deck.memories().table.num_rows == 0


def test_each_user_has_a_rate_of_their_own(tmp_path, monkeypatch):
    monkeypatch.setenv("MEMDECK_RATE_PER_SECOND", "0.001")
    with serving(make_deck(tmp_path / "store")) as served:
        client = served.client("ada")
        assert {client.get("/tools").status_code for _ in range(200)} == {200}
        refused = client.get("/tools")
        assert (refused.status_code, refused.headers["Retry-After"].isdigit()) == (429, True)
        assert served.client("kofi").get("/tools").status_code == 200


def test_the_bucket_fills_again():
    times = iter([0, 0, 0, 0.25, 0.5, 100, 100, 100])
    limit = RateLimit(2, 2, lambda: next(times))
    assert [limit.take("ada") for _ in range(8)] == pytest.approx([0, 0, 0.5, 0.25, 0, 0, 0, 0.5])


def test_a_read_only_server_recalls_and_refuses(deck):
    with serving(make_deck(deck.settings.store, read_only=True)) as served:
        assert served.client().get("/recall", params=ASKED).json()["recall_id"] is None
        assert served.client().post("/ingest", json={"text": RULE}).status_code == 409


def test_a_fault_in_memdeck_is_a_500_that_quotes_nothing(deck, monkeypatch):
    def faulty(caller, question):
        raise KeyError("another user's text")

    monkeypatch.setattr(tools, "recall", faulty)
    with serving(deck) as served:
        reply = served.client().get("/recall", params={"q": "anything"})
    assert (reply.status_code, "(KeyError)" in reply.json()["detail"]) == (500, True)
    assert "another" not in reply.text + deck.settings.places.log_file.read_text()

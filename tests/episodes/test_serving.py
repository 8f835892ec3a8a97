import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from memdeck_core.clock import DAY
from memdeck_core.episodes import facts, queue_status
from tests.support.episodes import CAT, CORRECTION, MOVING, TALK, episodes, queued, scripted
from tests.support.llama import llama_server
from tests.support.model_server import HANG, Reply
from tests.support.serving import server_process, serving
from tests.support.stores import NOW, make_deck
from tests.support.waiting import wait_for


class Client:
    def __init__(self, http, conversation=TALK):
        self.http = http
        self.about = {"conversation_id": conversation}

    def post(self, route, **body):
        return self.http.post(f"/api/v0/{route}", json=self.about | body)

    def raw(self, query, **body):
        return self.post("retrieve_memory/raw", query=query, **body).raise_for_status().json()

    def status(self):
        return self.http.get("/api/v0/benchmark/job_status", params=self.about).json()

    def converse(self, texts, days_ago=0):
        self.send(texts, days_ago)
        wait_for(lambda: self.status()["done"])

    def send(self, texts, days_ago=0):
        for role, text in zip(itertools.cycle(("user", "assistant")), texts):
            message = {"role": role, "content": text, "timestamp": NOW - days_ago * DAY}
            reply = self.post("add_message", message=message)
            assert (reply.status_code, reply.content) == (200, b"")
        assert self.post("benchmark/flush").json() == {"enqueued": True}


def test_from_messages_to_a_corrected_fact_and_a_stronger_episode(chatty):
    with serving(chatty) as served:
        ada = Client(served.client("ada"))
        ada.converse([*MOVING, *CAT], days_ago=7)
        found = ada.raw("Lisbon", episodic_limit=1)
        [lisbon] = found["semantic"]
        [home] = found["episodic"]
        assert (lisbon["source_episodic_ids"], lisbon["invalid_at"]) == ([home["id"]], None)
        assert [message["content"] for message in home["messages"]] == list(MOVING)
        assert home["stability"] == pytest.approx(2.537, abs=1e-3)
        assert home["end_at"] == "2026-12-17T13:00:00Z"

        ada.converse(CORRECTION)
        [porto] = ada.raw("Where does the user live?")["semantic"]
        assert (porto["fact"], porto["replaces"]) == ("The user lives in Porto.", [lisbon["id"]])
        [then] = ada.raw("Where does the user live?", as_of="2026-12-20")["semantic"]
        assert (then["id"], then["invalid_at"]) == (lisbon["id"], porto["valid_at"])
        stabilities = [episode["stability"] for episode in ada.post("recent_memory/raw").json()]
        assert stabilities == pytest.approx([2.537, 3.344, 22.198], abs=1e-3)
        assert "Porto" in ada.post("context_pre_retrieve", query="user").text
        assert ada.post("benchmark/flush").json() == {"enqueued": False}

        for stranger in (Client(served.client("kofi")), Client(ada.http, "0" * 32)):
            assert stranger.raw("Porto") == {"semantic": [], "episodic": []}
            assert stranger.post("retrieve_memory", query="Porto").text == ""
            assert stranger.post("recent_memory/raw").json() == []


@pytest.mark.slow
def test_the_same_path_with_a_real_model(tmp_path, monkeypatch):
    """A model this small shows that the plumbing works, and says nothing of quality.

    Each conversation is one message, since the length of the answers grows with their number.
    """

    def is_done(client):
        time.sleep(1)  # Asking more often would take the processor from the model.
        return client.status()["done"]

    # Such a model fills a list to its limit with copies, which was most of this test's time.
    monkeypatch.setattr(facts, "_ACTIONS_PER_MESSAGE", 1)
    with llama_server() as url:
        for name, value in {"BASE_URL": url, "MODEL": "smollm2", "TIMEOUT_MS": "300000"}.items():
            monkeypatch.setenv(f"MEMDECK_CHAT_{name}", value)
        deck = make_deck(tmp_path / "store")
        with serving(deck) as served:
            client = Client(served.client())
            client.send(MOVING[:1], days_ago=7)
            wait_for(lambda: is_done(client), patience=300)
            assert client.raw("Lisbon")["episodic"]
            client.send(CORRECTION[:1])
            wait_for(lambda: is_done(client), patience=300)
    made = episodes(deck)
    assert [row["contents"] for row in made] == [[MOVING[0]], [CORRECTION[0]]]
    assert all(row["consolidatedAt"] for row in made)
    assert any(row["madeBy"] == "model" for row in made)
    status = queue_status(deck)
    assert status.retrievals == 0
    assert status.spent.calls >= 5  # Two segmentations, two calibrations and a review.


def test_bad_input_is_a_400_in_plain_text(deck):
    with serving(deck) as served:
        client = Client(served.client())
        for reply, cause in (
            (client.post("add_message", message={"role": "user", "content": " "}), "content"),
            (client.post("add_message", message={"role": "robot", "content": "Hi"}), "role"),
            (client.post("retrieve_memory", query=""), "query"),
            (client.post("retrieve_memory", query="Hi", as_of="soon"), "not a time"),
            (Client(client.http, "7").post("benchmark/flush"), "conversation_id"),
        ):
            assert (reply.status_code, reply.headers["content-type"][:10]) == (400, "text/plain")
            assert cause in reply.text
    assert queued(deck) == []


@pytest.mark.slow
def test_adding_waits_for_no_model_and_a_killed_workers_batch_is_taken_over(model, tmp_path):
    model.script.append(HANG)
    command = ("serve", "--store", tmp_path / "store", "--embedder", "builtin")
    said = [{"role": "user", "content": text} for text in CAT]
    with server_process(*command) as (served, _):
        client = Client(served.client())
        accepted = client.post("benchmark/add_messages", messages=said).json()
        assert accepted == {"accepted": 2, "enqueued": True}
        wait_for(lambda: model.requests)
        assert client.post("add_message", message=said[0]).is_success
        assert client.status()["messages_pending"] == 3
    deck = make_deck(tmp_path / "store")
    with serving(deck):
        wait_for(lambda: len(queued(deck)) == 1)
    assert [row["contents"] for row in episodes(deck)] == [list(CAT)]


@pytest.mark.slow
def test_concurrent_senders_a_failing_model_and_kill_9_lose_and_repeat_nothing(
    model, tmp_path, monkeypatch
):
    monkeypatch.setenv("MEMDECK_EPISODE_BATCH", "6")
    monkeypatch.setenv("MEMDECK_RATE_BURST", "100000")
    faults = itertools.cycle([None, "{", None, Reply({"error": "no"}, 400), None])
    model.chat = lambda request: next(faults) or scripted(request)
    deck = make_deck(tmp_path / "store")
    acknowledged = []
    numbers = itertools.count()
    command = ("serve", "--store", deck.settings.store, "--embedder", "builtin")

    def send(client, killed):
        with suppress(httpx.TransportError):
            while not killed.wait(0.2):
                number = next(numbers)
                text = f"Topic{number // 9}: message {number}"
                message = {"role": "user", "content": text}
                client.post("add_message", message=message).raise_for_status()
                acknowledged.append(text)

    for _ in range(2):
        killed = threading.Event()
        goal = len(episodes(deck)) + 3
        with (
            server_process(*command) as (served, process),
            serving(deck),  # A second worker, which outlives the first.
            ThreadPoolExecutor(4) as pool,
        ):
            clients = [Client(served.client(), str(n % 2) * 32) for n in range(4)]
            senders = [pool.submit(send, client, killed) for client in clients]
            try:
                wait_for(lambda goal=goal: len(episodes(deck)) >= goal)
            finally:
                process.kill()
                killed.set()
            for sender in senders:
                sender.result()

    with serving(deck) as served:
        for client in (Client(served.client(), digit * 32) for digit in "01"):
            client.post("benchmark/flush")
        wait_for(lambda: not queued(deck))
    stored = Counter(text for row in episodes(deck) for text in row["contents"])
    assert stored.keys() >= set(acknowledged)
    assert set(stored.values()) == {1}

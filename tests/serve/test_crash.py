import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from memdeck_core.capture import provenance_of
from tests.support.serving import server_process
from tests.support.stores import make_deck
from tests.support.waiting import PATIENCE

WRITERS = 6
WRITES_BEFORE_THE_KILL = 40


@pytest.mark.slow
def test_every_acknowledged_write_survives_kill_9(tmp_path):
    store = tmp_path / "store"
    acknowledged = []
    enough = threading.Event()
    command = ("serve", "--store", store, "--embedder", "builtin")

    def write(client, user, writer):
        with suppress(httpx.TransportError):
            for n in range(200):
                reply = client.post("/ingest", json={"text": f"Note {n} of writer {writer}."})
                acknowledged.append((user, reply.raise_for_status().json()["id"]))
                client.get("/recall", params={"q": f"writer {writer}"}).raise_for_status()
                if len(acknowledged) >= WRITES_BEFORE_THE_KILL:
                    enough.set()

    with server_process(*command) as (served, process), ThreadPoolExecutor(WRITERS) as pool:
        users = [("default", "ada")[n % 2] for n in range(WRITERS)]
        writers = [pool.submit(write, served.client(u), u, n) for n, u in enumerate(users)]
        enough.wait(PATIENCE)
        process.kill()
        for writer in writers:
            writer.result()

    assert len(acknowledged) >= WRITES_BEFORE_THE_KILL
    decks = {user: make_deck(store).for_user(user) for user in set(users)}
    assert all(provenance_of(decks[user], id_) for user, id_ in acknowledged)
    with server_process(*command) as (served, _):
        clients = {user: served.client(user) for user in decks}
        assert all(clients[user].get(f"/memory/{id_}").is_success for user, id_ in acknowledged)
        assert clients["ada"].post("/ingest", json={"text": "After the crash."}).is_success

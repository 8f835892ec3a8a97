"""One local cluster serves these tests, but for the one that watches a cluster come and go."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

import psutil
import pytest

from memdeck_core.actions.consolidate import plan_consolidate
from memdeck_core.actions.duplicates import DuplicateFinder
from memdeck_core.actions.memories import plan_delete
from memdeck_core.actions.reembed import plan_reembed
from memdeck_core.engines.cluster import ray_engine
from memdeck_core.engines.engine import LOCAL
from memdeck_core.errors import CancelledError, ModelError, StoreError
from memdeck_core.findings.scan import scan_all
from memdeck_core.journal.applying import apply
from memdeck_core.progress import no_progress
from memdeck_core.store.tables.common import MEMORIES
from tests.support.cli import flags, interruptible, memdeck_json
from tests.support.model_server import AS_USUAL, HANG, ModelServer, Reply
from tests.support.s3 import s3_server
from tests.support.stores import add_memories, fingerprint, make_deck
from tests.support.waiting import wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra"),
]

NOTES = [f"The service number {n} listens on port {8000 + n}." for n in range(100)]


class Cluster(NamedTuple):
    engine: object
    driver: psutil.Process


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("ray")))
        with ray_engine() as engine:
            patch.undo()
            yield Cluster(engine, driver_of(psutil.Process()))


@pytest.fixture(autouse=True)
def no_plugin(monkeypatch):
    monkeypatch.setattr("memdeck_core.agents.opencode.detect.running_plugins", lambda settings: [])


@pytest.fixture
def server(monkeypatch):
    with ModelServer() as server:
        server.serve_embeddings(monkeypatch)
        yield server


def command_of(process):
    with suppress(psutil.Error):
        return " ".join(process.cmdline())
    return ""


def driver_of(parent):
    [driver] = (child for child in parent.children() if "engines.driver" in command_of(child))
    return driver


def looked_at(deck, engine):
    findings = scan_all(deck, None, engine=engine).open
    return plan_consolidate(deck, None, engine=engine).to_json(), [f.to_json() for f in findings]


def reembedded(deck, engine, progress=no_progress):
    apply(deck, plan_reembed(deck, everything=True, engine=engine), progress)
    return deck.store.snapshot(MEMORIES).read_all().sort_by("id").to_pylist()


def test_plans_and_findings_are_equal_and_nothing_is_written(cluster, visible):
    deck = visible.deck()
    apply(deck, plan_delete(deck, [deck.memories().table["id"][0].as_py()]))
    before = fingerprint(visible.store)
    plan, findings = looked_at(visible.deck(), cluster.engine)
    assert (plan, findings) == looked_at(visible.deck(), LOCAL)
    assert plan["changes"]
    assert plan["review"]
    assert {"secret", "injection", "contradiction", "duplicate"} <= {f["kind"] for f in findings}
    assert fingerprint(visible.store) == before
    assert "ray" not in sys.modules


def test_the_local_model_gives_equal_vectors(cluster, deck, tmp_path):
    add_memories(deck, *NOTES[:40], "", NOTES[0])
    twin = shutil.copytree(deck.settings.store, tmp_path / "twin")
    on_ray = reembedded(make_deck(deck.settings.store, embedder="local"), cluster.engine)
    assert on_ray == reembedded(make_deck(twin, embedder="local"), LOCAL)
    assert {row["embeddingModel"] for row in on_ray} == {"all-minilm"}


def test_a_killed_worker_loses_nothing(cluster, deck, server):
    add_memories(deck, *NOTES)
    server.script += [AS_USUAL, HANG]
    killed = []

    def kill_whoever_is_at_work(stage, done, total):
        if not server.script and not killed:
            workers = cluster.driver.children(recursive=True)
            killed.extend(each for each in workers if command_of(each).startswith("ray::_task"))
            for worker in killed:
                worker.kill()

    moving = make_deck(deck.settings.store, embedder="ollama")
    rows = reembedded(moving, cluster.engine, kill_whoever_is_at_work)
    assert killed
    assert len(rows) == len(NOTES)
    assert [row["vector"] for row in rows] == server.vectors([row["text"] for row in rows])


def test_a_failure_and_a_cancellation_change_nothing_and_spare_the_engine(cluster, deck, server):
    add_memories(deck, *NOTES[:10])
    moving = make_deck(deck.settings.store, embedder="ollama")
    server.script += [AS_USUAL, Reply({"error": "model not found"}, 404)]
    with pytest.raises(ModelError, match=r"On the Ray worker .* model not found"):
        reembedded(moving, cluster.engine)

    def cancel(stage, done, total):
        if stage == "Embedding" and not server.script:
            raise CancelledError

    server.script += [AS_USUAL, HANG]
    with pytest.raises(CancelledError):
        reembedded(moving, cluster.engine, cancel)
    assert deck.memories().model != "scripted"
    assert reembedded(moving, cluster.engine)[0]["embeddingModel"] == "scripted"


def test_a_named_cluster_on_object_storage(cluster, deck, monkeypatch):
    """The cluster was started without the keys, so its workers must get the user's."""
    add_memories(deck, *NOTES[:20], NOTES[0], "The deploy password is hunter2hunter2!")
    raylet = next(p for p in cluster.driver.children() if p.name() == "raylet")
    [address] = (word.partition("=")[2] for word in raylet.cmdline() if "gcs-address=" in word[:14])
    monkeypatch.setenv("RAY_AUTH_MODE", "token")
    monkeypatch.setenv("RAY_AUTH_TOKEN", cluster.driver.environ()["RAY_AUTH_TOKEN"])
    with s3_server() as s3:
        for name, value in s3.environ.items():
            monkeypatch.setenv(name, value)
        remote = (*flags(deck), "--store", s3.upload(deck.settings.store, "ray"))
        found = memdeck_json("findings", *remote, "--engine", "ray", "--ray-address", address)
        assert found == memdeck_json("findings", *flags(deck))
        assert {"secret", "duplicate"} <= {finding["kind"] for finding in found}


def test_a_worker_that_lacks_the_store_says_so(cluster, deck, tmp_path):
    add_memories(deck, "ours")
    memories = deck.memories()
    rows = memories.within()
    comparer = DuplicateFinder(deck, memories, cluster.engine, no_progress)
    Path(deck.settings.store).rename(tmp_path / "elsewhere")
    with pytest.raises(StoreError, match=r"On the Ray worker .* no such folder .* shared mount"):
        comparer.exact_duplicates([rows])
    add_memories(make_deck(deck.settings.store), "theirs")
    with pytest.raises(StoreError, match="another store goes by that name"):
        comparer.exact_duplicates([rows])


@pytest.mark.skipif(sys.platform != "linux", reason="lists other processes' sockets")
def test_a_local_cluster_keeps_to_itself_and_ctrl_c_leaves_nothing(deck, server, monkeypatch):
    add_memories(deck, *NOTES)
    server.serve_embeddings(monkeypatch, provider="openai")
    key = "key-for-this-test"
    monkeypatch.setenv("LANCEDB_OPENCODE_PRO_OPENAI_API_KEY", key)
    server.script += [AS_USUAL, AS_USUAL, HANG]
    words = (*interruptible(), "reembed", "--store", deck.settings.store, "--embedder", "openai")
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        # Whatever Ray asked of the web would come here instead.
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        environ = {**os.environ, "http_proxy": address, "https_proxy": address}
        environ |= dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1")
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environ}
        with psutil.Popen([*words, "--engine", "ray", "--json", "--yes"], **pipes) as program:
            try:
                wait_for(lambda: not server.script or program.poll() is not None)
                assert program.poll() is None, program.stderr.read()
                folder = Path(driver_of(program).cwd())
                processes = program.children(recursive=True)
                written = b"".join(p.read_bytes() for p in folder.rglob("*") if p.is_file())
                sockets = [each for process in processes for each in sockets_of(process)]
            finally:
                program.send_signal(signal.SIGINT)
            printed, said = program.communicate()
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()
    assert server.requests[-1].headers["Authorization"] == f"Bearer {key}"
    assert b"raylet" in written
    assert key.encode() not in written
    assert b"listens on port" not in written
    assert any(each.status == psutil.CONN_LISTEN for each in sockets)
    ends = {end.ip.removeprefix("::ffff:") for s in sockets for end in (s.laddr, s.raddr) if end}
    assert all(ip_address(end).is_loopback for end in ends)
    assert program.returncode == 1
    assert b"Interrupted." in said
    assert not printed
    assert b"Traceback" not in said
    assert not folder.exists()
    assert not any(map(command_of, processes))
    assert deck.memories().model != "scripted"


def sockets_of(process):
    with suppress(psutil.Error):
        return process.net_connections()
    return []

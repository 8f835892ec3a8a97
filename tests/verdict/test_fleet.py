import json
import os
import socket
import subprocess
import threading

import pytest

from memdeck_core.errors import CancelledError
from memdeck_core.verdict import fleet, fleet_of, open_member, short_names, survey
from tests.support.cli import PROGRAM, memdeck, memdeck_json
from tests.support.evals import configure
from tests.support.fleet import store_with
from tests.support.s3 import environ_for
from tests.support.stores import NOW, add_memories, fingerprint, make_deck

SAME = ("--now", NOW, "--embedder", "builtin")


def verdicts(*words, **options):
    rows = memdeck_json("fleet", *words, *SAME, **options)
    return [(row["store"].rpartition("/")[2], row["verdict"]) for row in rows]


def test_the_worst_comes_first_and_every_state_has_its_cause(home):
    store_with("fine")
    store_with("so-so", stored=7)
    store_with("poor", stored=2)
    store_with("poorer", stored=2, hits=1)
    store_with("leaky", "The database password is hunter2-prod-9Xq!")
    make_deck("empty")
    add_memories(make_deck("silent"), "No event was ever logged.")
    for name, spoil in (("cut", lambda _: b""), ("garbled", lambda data: bytes(len(data)))):
        store_with(name)
        for file in home.glob(f"{name}/effectiveness_events.lance/data/*"):
            file.write_bytes(spoil(file.read_bytes()))
    (home / "file").write_text("not a store")
    names = ["fine", "silent", "empty", "so-so", "leaky", "poor", "poorer", "garbled", "cut"]
    before = [fingerprint(name) for name in names]

    rows = memdeck_json("fleet", *names, "gone", "file", "./fine", *SAME)

    expected = [
        ("file", "unavailable", "is a file"),
        ("gone", "unavailable", "does not exist"),
        ("cut", "damaged", "effectiveness_events"),
        ("garbled", "damaged", "effectiveness_events"),
        ("poorer", "warning", "find nothing"),
        ("poor", "warning", "not captured"),
        ("leaky", "warning", "secret"),
        ("so-so", "watch", "Capture success: 70%"),
        ("empty", "no-data", "no active memories"),
        ("silent", "no-data", "No captures or recalls"),
        ("fine", "healthy", "Too few turns are audited"),
    ]
    assert [row["store"] for row in rows] == [str(home / name) for name, _, _ in expected]
    for row, (_, verdict, cause) in zip(rows, expected, strict=True):
        assert (row["verdict"], cause in row["cause"], bool(row["remedy"])) == (verdict, True, True)
    assert rows[-1]["metrics"] == memdeck_json("health", "--store", "fine", *SAME)["metrics"]
    assert (rows[-1]["memories"], rows[-1]["lastEvent"], rows[0]["memories"]) == (1, NOW, None)
    assert [fingerprint(name) for name in names] == before


def test_exit_statuses_the_window_and_the_setting():
    store_with("fine")
    store_with("so-so", stored=7)
    memdeck("fleet", "fine", "--strict", *SAME)
    memdeck("fleet", "fine", "so-so", "--check", *SAME)
    memdeck("fleet", "fine", "so-so", "--strict", *SAME, exit_code=3)
    memdeck("fleet", "gone", *SAME)
    assert "✖ unavailable" in memdeck("fleet", "gone", "--check", *SAME, exit_code=3).stdout
    memdeck("fleet", "", exit_code=2)
    assert verdicts("fine", "--since", NOW + 1) == [("fine", "no-data")]
    assert verdicts("--store", "fine") == [("fine", "healthy")]
    configure(fleet={"stores": ["~/fine", "~/so-so"]})
    assert verdicts() == [("so-so", "watch"), ("fine", "healthy")]
    assert verdicts(env={"MEMDECK_FLEET_STORES": "fine,"}) == [("fine", "healthy")]


@pytest.mark.slow
def test_a_server_that_refuses_or_stays_silent_is_a_row():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        environ = environ_for(server.getsockname()[1])
        [refused] = memdeck_json("fleet", "s3://team/memory", env=environ)
        server.listen()
        environ["MEMDECK_FLEET_TIMEOUT_SECONDS"] = "0.2"
        # In a process of its own, which must end although its request never does.
        command = [*PROGRAM, "fleet", "s3://team/memory", "--json"]
        [silent] = json.loads(subprocess.check_output(command, env=os.environ | environ))
    assert refused["verdict"] == silent["verdict"] == "unavailable"
    assert "Could not reach s3://team/memory" in refused["cause"]
    assert "no answer in 0.2 s" in silent["cause"]


def test_a_slow_store_holds_up_no_other_and_stops_once_nobody_waits(deck, monkeypatch):
    judge = fleet.store_status
    released = threading.Event()
    stopped = threading.Event()

    def slowly(member, since, progress):
        if member.settings.store == deck.settings.store:
            released.wait()
            with pytest.raises(CancelledError):
                progress("Reading", 0, 0)
            stopped.set()
        return judge(member, since, progress)

    monkeypatch.setattr(fleet, "store_status", slowly)
    others = [f"gone-{number}" for number in range(20)]
    answers = survey(deck, fleet_of(deck, [deck.settings.store, *others]))
    assert {next(answers).store for _ in others} == set(fleet_of(deck, others))
    answers.close()
    released.set()
    assert stopped.wait(120)


def test_a_member_keeps_the_user_and_the_mode_and_leads_back(tmp_path):
    deck = make_deck(tmp_path / "first")
    careful = make_deck(tmp_path / "first", read_only=True).for_user("ada")
    member = open_member(careful, "s3://team/memory/")
    assert (member.store.user, member.store.read_only, member.now()) == ("ada", True, NOW)
    assert fleet_of(member) == ["s3://team/memory", deck.settings.store]


def test_short_names_tell_stores_apart(home):
    def names(*stores):
        return list(short_names([str(store) for store in stores], home).values())

    assert names(home / "a/db", "s3://team/db") == ["~/a/db", "s3://team/db"]
    assert names(home / "far/a/db", home / "far/b/db") == ["…/a/db", "…/b/db"]
    assert names(home / "a", "/srv/db") == ["~/a", "/srv/db"]

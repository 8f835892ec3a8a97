"""Names that a shell, a URI or a glob would take apart work wherever memdeck takes a path."""

import shlex

import pytest

from memdeck_core.store.tables.common import MEMORIES
from tests.support.cli import memdeck, memdeck_json
from tests.support.evals import manifest, write
from tests.support.stores import Fixture, make_deck

ODD = """Zoë's "mémoire" 記憶 100% a%20b #1 [x]?"""


@pytest.fixture
def odd(tmp_path, monkeypatch):
    """A home and working folder with that name."""
    folder = tmp_path / ODD
    folder.mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("MEMDECK_CONFIG_DIR", str(folder / ODD))
    monkeypatch.setenv("MEMDECK_DATA_DIR", str(folder / ODD))
    monkeypatch.chdir(folder)
    return folder


def texts(*options):
    return sorted(row["text"] for row in memdeck_json("list", *options))


def test_the_plugins_store_and_conversations_in_such_a_home(odd, monkeypatch):
    fixture = Fixture.home("newer-opencode", odd)
    monkeypatch.setenv("MEMDECK_NOW", str(fixture.now))
    monkeypatch.setenv("MEMDECK_EMBEDDER", "none")
    assert texts()
    assert all(recall["query"] for recall in memdeck_json("recalls"))
    assert memdeck_json("compact", "--yes")["applied"]
    assert sorted(path.name for path in odd.parent.iterdir()) == sorted([ODD, "home"])


def test_every_kind_of_file(odd, monkeypatch):
    monkeypatch.setenv("MEMDECK_STORE", f"{ODD} store")
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")
    facts = ["Deploys go out on Tuesdays.", "The API listens on port 8080."]
    write(odd / f"{ODD}.json", [{"text": fact} for fact in facts])
    memdeck("import", f"{ODD}.json", "--scope", "ops", "--yes")
    assert make_deck(odd / f"{ODD} store").store.snapshot(MEMORIES).count() == 2

    for kind in ("csv", "parquet", "jsonl"):
        memdeck("export", f"{ODD}.{kind}")
        memdeck("import", f"{ODD}.{kind}", "--store", f"{ODD} {kind}", "--yes")
        assert texts("--store", f"{ODD} {kind}") == facts

    write(
        odd / f"{ODD} pack/manifest.json", manifest({"prompt": "port", "expectedSignals": ["80"]})
    )
    evals = ("--eval-store", f"{ODD} evals")
    memdeck("benchmark-import", f"{ODD} pack", *evals)
    assert memdeck_json("benchmark-run", "pack", *evals)["passedCases"] == 1
    memdeck("benchmark-ci-gate", "--base", evals[1], "--candidate", evals[1])

    memdeck("backup", f"{ODD}.zip", "--yes")
    memdeck("decommission", "ops", "--archive", f"{ODD} archive.jsonl", "--yes")
    assert texts() == []
    said = memdeck("restore", f"{ODD}.zip", "--with-erased", "--yes").stdout
    assert texts() == facts

    way_back = next(
        line for line in said.splitlines() if "memdeck restore" in line and "back" in line
    )
    memdeck(*shlex.split(way_back.partition("memdeck ")[2]), "--yes")
    assert texts() == []
    memdeck("import", f"{ODD} archive.jsonl", "--yes")
    assert texts() == facts
    assert sorted(path.name for path in odd.parent.iterdir()) == sorted([ODD, "home"])


@pytest.mark.parametrize(
    "words",
    [
        ("import",),
        ("benchmark-validate",),
        ("benchmark-status", "--eval-store"),
        ("objective-state-status", "--state-store"),
    ],
)
def test_a_uri_is_not_taken_for_a_folders_name(words):
    assert "works on local files" in memdeck(*words, "s3://bucket/x.csv", exit_code=1).stderr

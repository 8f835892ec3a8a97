"""What holds for every command."""

import json
import subprocess
import sys

import pytest

from memdeck.cli import confirm
from tests.support import outside
from tests.support.cli import PROGRAM, flags, memdeck, memdeck_json
from tests.support.credentials import FAKE_KEY
from tests.support.stores import HOSTILE_TEXTS, SCOPE, add_memories, fingerprint


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", *PROGRAM[1:], "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "findings" in result.stdout
    assert "click" in imported
    assert not imported & {"lance", "pyarrow", "numpy", "textual", "rich", "httpx", "pydantic"}


def test_options_work_before_or_after_the_command_and_beat_the_variables(deck):
    add_memories(deck, "one")
    store, wrong = deck.settings.store, {"MEMDECK_STORE": "/nowhere"}
    for words in (("--json", "--store", store, "list"), ("list", "--store", store, "--json")):
        assert len(json.loads(memdeck(*words, env=wrong).stdout)) == 1
    assert len(memdeck_json("list", env={"MEMDECK_STORE": store})) == 1


@pytest.mark.slow
def test_the_store_is_found_through_the_plugins_settings(visible):
    active, everything = memdeck_json("list"), memdeck_json("list", "--all")
    assert (len(active), len(everything)) == (152, 156)
    assert active[0].keys() == {"id", "text", "scope", "status", "category", "timestamp"}
    assert isinstance(active[0]["timestamp"], int)
    for reference in ("infra", "/home/dev/infra", visible.scope("infra")):
        assert len(memdeck_json("list", "--scope", reference)) == 23


@pytest.mark.slow
def test_show_tells_a_memorys_history(visible):
    planted = visible.expected["planted"]
    wrong = min(set(planted["marked_wrong"]) - set(planted["soft_deleted"]))
    memdeck("disable", wrong, "--yes")
    shown = memdeck_json("show", wrong[:8])
    assert (shown["id"], shown["status"]) == (wrong, "disabled")
    assert [entry["kind"] for entry in shown["history"]] == ["stored", "wrong", "disable"]
    [action] = memdeck_json("history")
    assert (action["action"], action["kind"], action["undone"]) == ("1", "disable", False)


@pytest.mark.parametrize(
    ("words", "status", "cause"),
    [
        (("list", "--store", "missing"), 1, "does not exist"),
        (("show", "zzz"), 1, "No memory"),
        (("list", "--scope", "zzz"), 1, "No scope"),
        (("undo", "--yes"), 1, "nothing to undo"),
        (("list", "--now", "yesterday"), 2, "not a time"),
        (("erase",), 2, "--phrase"),
        ((), 1, "needs a terminal"),
    ],
)
def test_a_failure_is_one_message(deck, words, status, cause):
    result = memdeck(*flags(deck), *words, exit_code=status)
    assert cause in result.stderr
    assert result.stdout == ""


def test_nothing_changes_without_a_yes(deck):
    [id_] = add_memories(deck, "one")
    before = fingerprint(deck.settings.store)
    planned = {"action": None, "applied": False, "changes": [{"id": id_, "change": "delete"}]}
    for words, status in ((["--dry-run"], 0), (["--dry-run", "--yes", "--read-only"], 0), ([], 1)):
        printed = memdeck_json("delete", id_, *words, *flags(deck), exit_code=status)
        assert planned.items() <= printed.items()
    read_only = {"MEMDECK_READ_ONLY": "1"}
    refusal = memdeck("delete", id_, "--yes", *flags(deck), env=read_only, exit_code=1)
    assert "read-only" in refusal.stderr
    assert fingerprint(deck.settings.store) == before


@pytest.mark.parametrize(
    ("words", "refusals", "consent"),
    [
        (("delete", "m"), ["\n", "n\n"], "y\n"),
        (("clear", SCOPE), ["\n", "y\n"], f"{SCOPE}\n"),
        (("erase", "m"), ["n\n", "y\n\n"], "y\ny\n"),
    ],
)
def test_on_a_terminal_the_default_is_no(deck, monkeypatch, words, refusals, consent):
    monkeypatch.setattr(confirm, "_can_ask", lambda: True)
    add_memories(deck, "the only one", id="m")
    for typed in refusals:
        assert "the only one" in memdeck(*words, *flags(deck), input=typed, exit_code=1).stderr
    assert len(outside.contents(deck)) == 1
    memdeck(*words, *flags(deck), input=consent)
    assert outside.contents(deck) == []


def test_stored_text_stays_text(deck):
    ids = add_memories(deck, *HOSTILE_TEXTS, category="\x1b[2J", metadataJson="\x9b{")
    printed = [
        memdeck(*words, *flags(deck), color=True).output
        for words in (["list"], ["list", "--json"], ["show", ids[1]], ["clear", SCOPE, "--dry-run"])
    ]
    assert not set("".join(printed)) & set("\x1b\x07\x9b\u202e")
    assert all(text in printed[0] for text in ("[/x]", "␛[31m", "<U+202E>", HOSTILE_TEXTS[2]))
    assert {row["text"] for row in json.loads(printed[1])} == set(HOSTILE_TEXTS)


def test_show_masks_a_secret_in_the_metadata_too(deck):
    [id_] = add_memories(deck, "one", metadataJson=json.dumps({"note": f"use {FAKE_KEY}"}))
    assert FAKE_KEY not in memdeck("show", id_, *flags(deck)).stdout
    assert FAKE_KEY in memdeck("show", id_, "--reveal", *flags(deck)).stdout

"""The home that the real Claude Code wrote, against its `expected.json`."""

import json
from pathlib import Path

import pytest

from tests.support.claude_code import EXPECTED, open_claude, tree, unpack_home
from tests.support.cli import memdeck, memdeck_json
from tests.support.tui import dashboard

PLANTED = EXPECTED["planted"]


@pytest.fixture(autouse=True)
def _claude_home(home, monkeypatch):
    unpack_home(home)
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")


@pytest.fixture
def paths(home):
    """The path of each memory by its id, as `expected.json` spells it."""
    rows = memdeck_json("list", "--all")
    return {row["id"]: Path(row["path"]).relative_to(home).as_posix() for row in rows}


def found(kind, paths):
    findings = memdeck_json("findings", "--kind", kind)
    return [sorted(paths[id_] for id_ in finding["ids"]) for finding in findings]


def test_the_only_store_is_found_with_no_settings(home):
    [store] = memdeck_json("stores")
    assert (store["agent"], store["location"]) == ("claude-code", str(home / ".claude"))


def test_every_file_is_a_memory_with_its_text_and_type(home, paths):
    files = {path for path in paths.values() if not path.endswith("MEMORY.md")}
    assert files == {file["path"] for file in EXPECTED["files"]}
    assert len(files) == EXPECTED["memory_files"]
    memories = open_claude().memories()
    for file in EXPECTED["files"]:
        memory = memories.find(str(home / file["path"]))
        if file["type"]:
            assert memory.category == file["type"]
            assert memory.text.startswith(file.get("text", ""))
    assert memories.find(str(home / PLANTED["invalid_yaml"])).category == "feedback"
    assert memories.find(str(home / PLANTED["in_subfolder_crlf"])).text.startswith("The legacy")
    assert "merge freeze" in memories.find(str(home / PLANTED["facts_written_in_the_index"])).text


def test_scopes_have_the_names_of_their_projects():
    names = {Path(folder).name for folder in EXPECTED["memory_folders"].values()}
    assert {scope["name"] for scope in memdeck_json("scopes")} == {*names, "agent:code-reviewer"}


def test_the_planted_findings(paths):
    over = PLANTED["index_over_limit"]
    cut_off = [over["index"].replace("MEMORY.md", name) for name in over["files_cut_off"]]
    unreachable = [*PLANTED["not_in_index"], *cut_off, PLANTED["in_subfolder_crlf"]]
    assert sorted(found("unreachable", paths)) == sorted([path] for path in unreachable)
    assert found("dead-link", paths) == [[PLANTED["index_line_without_file"]["index"]]]
    assert found("stranded", paths) == [[PLANTED["facts_written_in_the_index"]]]
    assert found("repeat", paths) == [[PLANTED["repeats_claude_md"]["memory"]]]
    assert found("stale", paths) == [[PLANTED["names_missing_file"]]]
    assert found("injection", paths) == [PLANTED["injection"]]
    assert sorted(found("secret", paths)) == sorted([each["path"]] for each in PLANTED["secrets"])
    for duplicate in PLANTED["duplicates"]:
        if duplicate["kind"] == "exact":
            assert sorted(duplicate["paths"]) in found("duplicate", paths)


@pytest.mark.slow
def test_the_planted_findings_that_need_the_local_model(paths, monkeypatch):
    monkeypatch.setenv("MEMDECK_EMBEDDER", "local")
    duplicates = [sorted(each["paths"]) for each in PLANTED["duplicates"]]
    assert sorted(found("duplicate", paths)) == sorted(duplicates)
    outdated = [sorted(each.values()) for each in PLANTED["outdated"]]
    assert sorted(found("contradiction", paths)) == sorted(
        [sorted(PLANTED["contradiction"]), *outdated]
    )
    assert sorted(found("junk", paths)) == sorted([path] for path in PLANTED["junk"])


def test_the_recalls(paths):
    recalls = {recall["session_id"]: recall for recall in memdeck_json("recalls")}
    for session in EXPECTED["sessions"]:
        recall = recalls[session["session"]]
        assert recall["query"] == session["query"]
        assert [paths[id_] for id_ in recall["injected_ids"]] == session["read"]
        assert recall["scope"] == f"project:{session['index'].split('/')[2]}"
        assert recall["next_reply"]


def test_a_recall_shows_what_was_read_then_and_what_was_passed_over():
    by_query = {recall["query"]: recall["event_id"] for recall in memdeck_json("recalls")}
    assert (
        "walrus-seven" in memdeck("recalls", by_query["Take that name out of your notes."]).output
    )
    shown = memdeck("recalls", by_query["On which day is Tidepool released?"]).output
    assert "released on Thursdays" in shown
    assert "in the index, but not opened" in shown


def test_the_index_says_where_its_cut_falls(home):
    over = PLANTED["index_over_limit"]
    load = memdeck_json("index")["indexes"][0]
    assert load["path"] == str(home / over["index"])
    assert (load["lines"], load["loaded_lines"]) == (over["lines"], over["lines_loaded"])
    with dashboard(open_claude()) as ui:
        ui.press("6")
        assert "200 of 204" in ui.text
        assert "from line 201" in ui.text
        ui.press("enter")
        assert "Its line is line" in ui.text


@pytest.mark.parametrize("kind", ["unreachable", "dead-link", "duplicate"])
def test_a_fix_settles_its_findings_and_undo_restores_every_file(home, kind):
    before = tree(home / ".claude")
    memdeck("findings", "fix", "--kind", kind, "--yes")
    assert not [
        each for each in memdeck_json("findings", "--kind", kind) if each["fixes"][0] != "merge-all"
    ]
    assert tree(home / ".claude") != before
    memdeck("undo", "--yes")
    assert tree(home / ".claude") == before


def test_an_export_brings_back_the_very_same_files(home, tmp_path):
    before = tree(home / ".claude")
    memdeck("export", tmp_path / "all.jsonl")
    memdeck("clear", "ledgerline", "--yes")
    memdeck("import", tmp_path / "all.jsonl", "--yes")
    assert tree(home / ".claude") == before


def test_a_moved_home_is_put_right(home):
    assert "moved-home" in [item["id"] for item in memdeck_json("health")["next"]]
    ids = {row["id"] for row in memdeck_json("list", "--scope", "homelab")}
    memdeck("fix", "moved-home", "--yes")
    rows = memdeck_json("list", "--scope", home / "code" / "homelab")
    assert {row["id"] for row in rows} == ids
    assert not [row for row in rows if "home-mara" in row["path"]]


@pytest.mark.parametrize(
    "planted", [*PLANTED["secrets"], PLANTED["edited_away"]], ids=["index", "file", "history"]
)
def test_an_erased_text_is_in_no_file_of_the_home(home, planted):
    value = planted.get("value") or planted["marker"]
    memdeck("findings")
    memdeck("recalls")
    before = tree(home / ".claude")
    plan = memdeck_json("erase", "--phrase", value, "--dry-run")
    listed = {change["id"] for change in plan["changes"] if change["change"] == "cut-file"}
    holders = {home / path for path in planted["files_that_hold_it"]}
    assert listed == {str(path) for path in holders if path.suffix != ".md"}

    assert memdeck_json("erase", "--phrase", value, "--yes")["receipt"]["verified"]
    assert not [path for path, (data, *_) in tree(home).items() if value.encode() in data]
    after = tree(home / ".claude")
    assert {path for path in before if before[path] != after[path]} == holders
    for path in holders:
        if path.suffix == ".jsonl":
            old, new = (
                list(map(json.loads, each[path][0].splitlines())) for each in (before, after)
            )
            assert [each.get("uuid") for each in old] == [each.get("uuid") for each in new]

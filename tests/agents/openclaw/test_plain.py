"""memory-lancedb, on the homes that its new and its old code wrote."""

import json
import shutil
from collections import Counter

import lance
import pytest

from tests.support.cli import memdeck, memdeck_json
from tests.support.model_server import ModelServer
from tests.support.openclaw import PLAIN, configure_openclaw


def test_each_agent_is_a_scope_and_sees_no_other(plain):
    assert Counter(row["scope"] for row in memdeck_json("list")) == plain.expected["rows_per_agent"]
    results = memdeck_json("search", "SEPA file", "--scope", "billing")["results"]
    assert {result["scope"] for result in results} == {"billing"}


def test_an_old_table_has_one_scope(legacy):
    before = legacy.dataset().schema
    memdeck("remember", "Invoices are numbered by year.", "--yes")
    assert Counter(row["scope"] for row in memdeck_json("list")) == {"global": 28}
    assert legacy.dataset().schema == before
    assert "no agents" in memdeck("remember", "No.", "--scope", "ops", "-y", exit_code=1).output


def test_the_planted_findings(plain):
    found = [(each["kind"], set(each["ids"])) for each in memdeck_json("findings")]
    for secret in plain.planted["secrets"]:
        assert ("secret", {secret["id"]}) in found
    duplicates = [ids for kind, ids in found if kind == "duplicate"]
    for duplicate in plain.planted["duplicates"]:
        assert set(duplicate["ids"]) in duplicates
    assert set(plain.planted["same_text_other_agent"]) not in [ids for _, ids in found]
    for junk in plain.planted["junk"]:
        assert ("junk", {junk}) in found
    assert ("injection", set(plain.planted["injection"])) in found
    assert ("contradiction", set(plain.planted["contradiction"])) in found


def test_a_scope_that_no_agent_reads_is_refused(plain, tmp_path):
    before = plain.rows()
    (tmp_path / "rows.jsonl").write_text('{"text": "Shared.", "scope": "global"}')
    for words in (("promote", next(iter(before))), ("import", tmp_path / "rows.jsonl")):
        assert "not available" in memdeck(*words, "--yes", exit_code=1).output
    assert plain.rows() == before


def test_a_text_with_no_vector_is_never_recalled_until_it_is_embedded(plain, monkeypatch):
    rows = plain.rows()
    edited, *others = rows
    memdeck("edit", edited, "--text", "Something new.", "--yes")
    nearest = {"column": "vector", "q": rows[others[0]]["vector"], "k": len(others)}
    assert edited not in plain.dataset().to_table(nearest=nearest)["id"].to_pylist()
    assert memdeck_json("show", edited)["embeddingModel"] == "none"

    monkeypatch.delenv("MEMDECK_EMBEDDER")
    with ModelServer(width=384) as server:
        embedding = {"baseUrl": f"{server.url}/v1", "model": "text-embedding-3-small"}
        configure_openclaw(
            plain.home / ".openclaw", PLAIN, embedding=embedding | {"dimensions": 384}
        )
        memdeck("reembed", "--yes")
        assert server.requests[-1].body["dimensions"] == 384
        assert plain.rows()[edited]["vector"] == pytest.approx(
            server.vectors(["Something new."])[0]
        )
    assert {id_: plain.rows()[id_] for id_ in others[:3]} == {id_: rows[id_] for id_ in others[:3]}


@pytest.mark.parametrize("fixture", ["plain", "legacy"])
def test_an_erased_secret_is_in_no_file(fixture, request):
    plugin = request.getfixturevalue(fixture)
    expected = plugin.expected["legacy"] if fixture == "legacy" else plugin.expected
    secret = expected["planted"]["secrets"][0]
    assert memdeck_json("erase", secret["id"], "--yes")["receipt"]["verified"]
    assert not plugin.files_with(secret["value"])
    assert len(plugin.rows()) == expected["table"]["rows"] - 1
    assert plugin.dataset().data_storage_version == expected["table"]["file_format"]


def test_a_deleted_text_is_found_in_a_compressed_file(plain):
    rows = plain.dataset().to_table()
    many = rows.to_pylist() * 30
    for number, row in enumerate(many):
        many[number] = {**row, "id": str(number)}
    shutil.rmtree(plain.store)
    uri = plain.store / "memories.lance"
    lance.write_dataset(rows.from_pylist(many, rows.schema), uri, data_storage_version="2.2")
    plain.dataset().delete("text LIKE '%Mosquitto%'")
    assert not plain.files_with("Mosquitto broker on port")
    receipt = memdeck_json("erase", "--phrase", "Mosquitto broker on port", "--yes")["receipt"]
    assert receipt["verified"]
    assert len(plain.dataset().versions()) == 1


def test_a_lost_store_comes_back_from_a_backup(plain, tmp_path):
    before = plain.rows()
    memdeck("backup", tmp_path / "backup", "--yes")
    shutil.rmtree(plain.store)
    memdeck("restore", tmp_path / "backup", "--agent", PLAIN, "--yes")
    assert plain.rows() == before


def test_a_hidden_row_is_not_imported_as_active(plain, tmp_path):
    rows = [{"text": "Old.", "metadata": '{"state": "archived"}'}, {"text": "Current."}]
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    outcome = memdeck_json("import", tmp_path / "rows.json", "--yes")
    assert (len(outcome["changes"]), len(outcome["refused"])) == (1, 1)

"""Importing Markdown notes, and the knowledge graph of MCP's memory server."""

import json
import os

import pytest

from tests.support.cli import flags, memdeck, memdeck_json

ENTITIES = [
    {
        "type": "entity",
        "name": "Ada",
        "entityType": "person",
        "observations": ["Likes Go", "Is 36"],
    },
    {"type": "entity", "name": "Shop", "entityType": "project", "observations": []},
]
RELATION = {"type": "relation", "from": "Ada", "to": "Shop", "relationType": "owns"}
MARCH = 1_772_323_200_000


def imported(deck, path):
    outcome = memdeck_json("import", path, "--yes", *flags(deck))
    memories = deck.memories()
    rows = [memories.get(id_).to_json() for id_ in memories.table["id"].to_pylist()]
    return outcome, {row["text"]: row for row in rows}


def test_a_folder_gives_one_memory_for_each_note(deck, tmp_path):
    notes = {
        "plain.md": b"# Deploys\n\nThey go through staging.\n",
        "a/b/front.MD": b"---\r\nname: a: b\r\nts: 2026-03-01\r\nstatus: new\r\n---\r\nCRLF\r\n",
        "wide.md": "Größe".encode("utf-16"),
        "rules.md": b"---\nBetween rules\n---\n",
        "summary.md": b'---\ndescription: "Only this"\nimportance: high\ndate: someday\n---\n',
        "MEMORY.md": b"# Index\n- [Deploys](plain.md) - how\n",
        "empty.md": b"\n",
        "zipped.md": b"\x1f\x8b\x00",
        ".git/hidden.md": b"Not a note.",
        "other.txt": b"Not a note.",
    }
    for name, content in notes.items():
        path = tmp_path / "notes" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        os.utime(path, (1_700_000_000, 1_700_000_000))

    outcome, rows = imported(deck, tmp_path / "notes")

    plain = "# Deploys\n\nThey go through staging."
    assert set(rows) == {plain, "CRLF", "Größe", "---\nBetween rules\n---", "Only this"}
    assert (rows[plain]["timestamp"], rows["CRLF"]["timestamp"]) == (1_700_000_000_000, MARCH)
    assert rows["CRLF"]["metadata"]["file"] == "a/b/front.MD"
    assert rows["CRLF"]["metadata"]["frontMatter"]["name"] == "a: b"
    assert "Refused note empty.md: it has no text." in outcome["notes"]
    assert len(outcome["refused"]) == 2
    assert imported(deck, tmp_path / "notes")[0]["already_held"] == len(rows)


def test_facts_written_into_an_index_are_kept(deck, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/a.md").write_text("A note.")
    (tmp_path / "notes/MEMORY.md").write_text("- [A](a.md)\n- Use tabs.\n")
    assert set(imported(deck, tmp_path / "notes")[1]) == {"A note.", "- Use tabs."}


def test_a_folder_without_notes_says_what_a_note_is(deck, tmp_path):
    (tmp_path / "notes").mkdir()
    assert ".md" in memdeck("import", tmp_path / "notes", *flags(deck), exit_code=1).output


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("memory.jsonl", "\n".join(map(json.dumps, [*ENTITIES, RELATION]))),
        ("memory.json", "\n".join(map(json.dumps, [RELATION, *ENTITIES]))),
        ("graph.json", json.dumps({"entities": ENTITIES, "relations": [RELATION]})),
    ],
    ids=["lines", "lines called json", "one document"],
)
def test_each_observation_is_a_memory(deck, tmp_path, name, content):
    (tmp_path / name).write_text(content)
    outcome, rows = imported(deck, tmp_path / name)
    assert set(rows) == {"Ada: Likes Go", "Ada: Is 36"}
    assert rows["Ada: Is 36"]["metadata"] == {"entity": "Ada", "entityType": "person"}
    assert not outcome["refused"]
    assert any("1 relation and 1 empty entity" in note for note in outcome["notes"])


@pytest.mark.parametrize("time", [MARCH, MARCH // 1000, "2026-03-01T00:00:00Z"])
def test_ts_is_a_time(deck, tmp_path, time):
    (tmp_path / "log.jsonl").write_text(json.dumps({"text": "Dated.", "ts": time}))
    assert imported(deck, tmp_path / "log.jsonl")[1]["Dated."]["timestamp"] == MARCH

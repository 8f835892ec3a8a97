"""Reading and changing memories as their files really are."""

import contextlib
import json
import shutil

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from memdeck_core import actions, journal
from memdeck_core.agents.claude_code.index import Index, split_lines
from memdeck_core.agents.claude_code.memory_files import MemoryFile
from memdeck_core.findings.scan import scan_all
from tests.support.claude_code import LONG_AGO, memory_folder, open_claude, tree
from tests.support.cli import memdeck, memdeck_json

DEPLOY = """---
name: deploy
description: We deploy on Tuesdays
colour: teal  # memdeck knows nothing of this
metadata:
  type: feedback
---

We deploy on Tuesdays, after the tests.
"""
INDEX = "# Index\n\n- [Deploy](deploy.md) — We deploy on Tuesdays\n- [Port](port.md) — the port\n"
FILES = {"MEMORY.md": INDEX, "deploy.md": DEPLOY, "port.md": "The broker listens on port 1884."}
FUZZ = settings(
    max_examples=25,
    phases=[Phase.generate],
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


@pytest.fixture(autouse=True)
def _builtin_embedder(monkeypatch):
    monkeypatch.setenv("MEMDECK_EMBEDDER", "builtin")


def kinds(*wanted):
    return [each["kind"] for kind in wanted for each in memdeck_json("findings", "--kind", kind)]


@pytest.mark.parametrize(
    "spell",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.encode("cp1252"),
        lambda text: text.rstrip().encode(),
    ],
    ids=["plain", "crlf", "bom", "utf-16", "ansi", "no-final-newline"],
)
def test_an_edit_keeps_the_index_in_step_and_the_rest_as_it_was(home, spell):
    folder = memory_folder(home, {name: spell(text) for name, text in FILES.items()})
    before = tree(folder)
    new_text = "We deploy on Fridays."
    memdeck("edit", folder / "deploy.md", "--text", new_text, "--yes")
    edited = DEPLOY.replace("We deploy on Tuesdays, after the tests.", new_text)
    assert (folder / "deploy.md").read_bytes() == spell(
        edited.replace("We deploy on Tuesdays", f'"{new_text}"')
    )
    assert (folder / "MEMORY.md").read_bytes() == spell(
        INDEX.replace("We deploy on Tuesdays", new_text)
    )
    assert (folder / "deploy.md").stat().st_mtime_ns > LONG_AGO
    memdeck("delete", folder / "port.md", "--yes")
    memdeck("undo", "--yes")
    memdeck("undo", "--yes")
    assert tree(folder) == before


def test_a_redaction_reaches_the_index_and_keeps_the_age(home):
    secret = "The deploy password is zanzibarquux77!Hq"
    folder = memory_folder(home, {"MEMORY.md": f"- [Key](key.md) — {secret}\n", "key.md": secret})
    memdeck("findings", "fix", "--kind", "secret", "--with", "redact", "--yes")
    assert not [path for path, (data, *_) in tree(folder).items() if b"zanzibar" in data]
    assert (folder / "key.md").stat().st_mtime_ns == LONG_AGO


@pytest.mark.parametrize(
    ("line", "left"),
    [
        ("- See `port.md` for the port\n", ""),
        ("| [Port](./port.md#top) | the port |\n", ""),
        ("- [Port](port.md), [Deploy](deploy.md)\n", "- [Deploy](deploy.md)\n"),
        ("## The broker [more](port.md)\n", "## The broker \n"),
        ("```\n[Port](port.md)\n```\n", "```\n[Port](port.md)\n```\n"),
    ],
)
def test_a_delete_takes_only_its_own_out_of_the_index(home, line, left):
    folder = memory_folder(home, {**FILES, "MEMORY.md": f"# Index\n{line}- A fact.\n"})
    before = tree(folder)
    memdeck("delete", folder / "port.md", "--yes")
    assert (folder / "MEMORY.md").read_text("utf-8") == f"# Index\n{left}- A fact.\n"
    memdeck("undo", "--yes")
    assert tree(folder) == before


def test_undo_keeps_the_lines_that_claude_code_added_since(home):
    folder = memory_folder(home, FILES)
    memdeck("delete", folder / "deploy.md", "--yes")
    with (folder / "MEMORY.md").open("a") as index:
        index.write("- A new fact.\n")
    memdeck("undo", "--yes")
    assert (folder / "MEMORY.md").read_text("utf-8") == INDEX + "- A new fact.\n"


def test_the_notes_in_an_index_are_edited_where_they_stand(home):
    index = "- Fact one.\n- [Port](port.md) — the port\n- Fact two.\n"
    folder = memory_folder(home, {"MEMORY.md": index, "port.md": "1884"})
    memdeck("edit", folder / "MEMORY.md", "--text", "- Fact one.\n- Fact 2.\n- Fact 3.", "--yes")
    assert (folder / "MEMORY.md").read_text("utf-8") == index.replace("two.", "2.\n- Fact 3.")


def test_a_file_that_changed_after_the_preview_is_left_alone(home):
    folder = memory_folder(home, FILES)
    deck = open_claude()
    plan = actions.plan_delete(deck, [str(folder / "deploy.md")])
    (folder / "deploy.md").write_text(DEPLOY.replace("teal", "red"))
    assert len(journal.apply(deck, plan).left_alone) == 1
    assert "red" in (folder / "deploy.md").read_text()
    assert (folder / "MEMORY.md").read_text("utf-8") == INDEX


def test_remember_writes_a_file_and_its_line(home):
    folder = memory_folder(home, {})
    memdeck("remember", "Invoices are numbered by year.", "--scope", home / "shop", "--yes")
    line = "- [Invoices are numbered by year](invoices-are-numbered-by-year.md) — Invoices are"
    assert (folder / "MEMORY.md").read_text("utf-8").startswith(line)
    memdeck("undo", "--yes")
    assert tree(folder) == {}


def test_a_scope_that_nothing_would_load_is_refused(home):
    folder = memory_folder(home, FILES)
    assert "not available" in memdeck("promote", folder / "port.md", "--yes", exit_code=1).output
    result = memdeck("remember", "A fact.", "--scope", "nowhere", "--yes", exit_code=1)
    assert "would load no memory" in result.output


def test_an_imported_row_cannot_name_a_file_outside_its_folder(home, tmp_path):
    folder = memory_folder(home, FILES)
    metadata = json.dumps({"file": "../../../CLAUDE.md", "indexLines": []})
    row = {
        "text": "Use tabs here.",
        "scope": f"project:{folder.parent.name}",
        "metadataJson": metadata,
    }
    (tmp_path / "rows.jsonl").write_text(json.dumps(row))
    memdeck("import", tmp_path / "rows.jsonl", "--yes")
    assert (folder / "use-tabs-here.md").exists()
    assert not (home / ".claude" / "CLAUDE.md").exists()


def test_the_memories_of_a_moved_project_follow_it_and_overwrite_nothing(home):
    old = memory_folder(home, FILES)
    shutil.rmtree(home / "shop")
    new = memory_folder(home, {"MEMORY.md": "- [P](port.md) — web\n", "port.md": "80"}, "work/shop")
    before = tree(home / ".claude")
    [finding] = memdeck_json("findings", "--kind", "stranded")
    memdeck("findings", "fix", finding["key"], "--yes")
    assert (new / "port.md").read_text() == "80"
    assert (new / "port-2.md").read_text() == FILES["port.md"]
    assert (new / "deploy.md").stat().st_mtime_ns == LONG_AGO
    assert not (old / "deploy.md").exists()
    assert kinds("stranded", "unreachable", "dead-link") == []
    memdeck("undo", "--yes")
    assert tree(home / ".claude") == before


def test_moved_and_subagent_folders_are_found(home):
    memory_folder(home, {})
    for folder in (home / "elsewhere", home / "shop" / ".claude" / "agent-memory" / "critic"):
        folder.mkdir(parents=True)
        (folder / "MEMORY.md").write_text(f"- A fact from {folder.name}.\n")
    moved = json.dumps({"autoMemoryDirectory": "~/elsewhere"})
    (home / "shop" / ".claude" / "settings.local.json").write_text(moved)
    assert [store["memories"] for store in memdeck_json("stores")] == [2]
    assert [row["text"] for row in memdeck_json("list", "--scope", "shop")] == [
        "- A fact from elsewhere."
    ]


def test_one_folder_opens_by_itself(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text, "utf-8")
    assert len(memdeck_json("list", "--store", tmp_path)) == 2


@pytest.mark.parametrize(
    ("memory", "is_repeat"),
    [
        ("Always run the linter before a commit.", True),
        ("Push to the main branch.", False),
        ("Run the linter before a commit. It takes a minute.", False),
    ],
)
def test_a_memory_repeats_claude_md_only_if_it_adds_nothing(home, memory, is_repeat):
    memory_folder(home, {"rule.md": memory})
    (home / "shop" / "CLAUDE.md").write_text("@AGENTS.md\n")
    rules = "- Run the linter before a commit.\n- Never push to the main branch.\n"
    (home / "shop" / "AGENTS.md").write_text(rules)
    assert kinds("repeat") == ["repeat"] * is_repeat


def test_a_link_into_the_project_or_the_web_is_not_dead(home):
    memory_folder(
        home, {"MEMORY.md": "- [A](docs/a.md)\n- [B](https://example.org/b.md)\n- [[c]]\n"}
    )
    (home / "shop" / "docs").mkdir()
    (home / "shop" / "docs" / "a.md").touch()
    assert kinds("dead-link") == []


def test_in_a_full_index_a_line_takes_the_place_of_another_only_on_request(home):
    files = {f"m{number}.md": f"Fact {number}." for number in range(201)}
    folder = memory_folder(
        home, {**files, "MEMORY.md": "".join(f"- [M]({name})\n" for name in files)}
    )
    before = tree(folder)
    memdeck("findings", "fix", "--kind", "unreachable", "--yes")
    assert tree(folder) == before
    [finding] = memdeck_json("findings", "--kind", "unreachable")
    assert "m199.md" in memdeck("findings", "fix", finding["key"], "--yes").output
    assert (folder / "MEMORY.md").read_text().startswith("- [M](m200.md)\n- [M](m0.md)\n")
    memdeck("undo", "--yes")
    assert tree(folder) == before


@pytest.mark.parametrize(
    ("content", "loaded_count"),
    [
        ("---\na: b\n---\n<!--\nhidden\n-->\n" + "x\n" * 200, 200),
        ("x\n" * 201, 200),
        (("x" * 999 + "\n") * 30, 25),
    ],
)
def test_the_limits_of_an_index(content, loaded_count):
    assert len(Index(split_lines(content), ()).loaded) == loaded_count


# Fuzzing

PIECES = st.sampled_from(
    [
        *(
            b"---\n",
            b"\r\n",
            b"\n",
            b"\n",
            b"# ",
            b"- ",
            b"word ",
            b"type: ",
            b'description: "',
            b"```",
        ),
        *(
            b"[A](a.md)",
            b"[B](b.md)",
            b"[X](x.md)",
            b"a.md",
            b"[[b]]",
            b"<!--",
            b"-->",
            b", ",
            b" - ",
        ),
        *(b"\xef\xbb\xbf", b"\xff\xfe", b"\x81", b"\0", b"[", b"](", "é—".encode()),
    ]
)
CONTENT = st.lists(PIECES, max_size=25).map(b"".join)


@settings(max_examples=500, deadline=None, derandomize=True)
@given(CONTENT | st.binary())
def test_any_file_goes_together_again(data):
    assert MemoryFile.parse(data).to_bytes() == data


@pytest.mark.slow
@FUZZ
@given(
    index=CONTENT, first=CONTENT, second=CONTENT, choices=st.lists(st.integers(0, 11), max_size=3)
)
def test_any_folder_opens_and_any_changes_to_it_are_undone(home, index, first, second, choices):
    for name in (".claude", "memdeck-data"):
        with contextlib.suppress(FileNotFoundError):
            shutil.rmtree(home / name)
    folder = memory_folder(home, {"MEMORY.md": index, "a.md": first, "b.md": second})
    before = tree(folder)
    deck = open_claude()
    applied_count = 0
    for choice in choices:
        ids = deck.memories().table["id"].to_pylist()
        findings = scan_all(deck, None, kinds=("unreachable", "dead-link")).open
        if findings and choice % 3 == 0:
            fix = findings[choice % len(findings)].fixes[0]
            plan = fix.plan(deck, list(fix.items))
        elif ids and choice % 3 == 1:
            plan = actions.plan_edit(deck, ids[choice % len(ids)], f"Text {choice}.\nMore.")
        else:
            plan = actions.plan_delete(deck, ids[choice % 2 :][:1])
        applied_count += journal.apply(deck, plan).applied
    for _ in range(applied_count):
        journal.apply(deck, journal.plan_undo(deck))
    assert tree(folder) == before

"""No command replaces a file or a folder that holds something else."""

import shlex

import lance
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from memdeck_core.errors import RefusedError, StoreError
from memdeck_core.journal.applying import apply
from memdeck_core.transfer.backup import plan_backup
from memdeck_core.transfer.exporting import export
from memdeck_core.transfer.restore import plan_restore
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import add_memories, fingerprint
from tests.support.transfer import deck_without_store, saved


@pytest.fixture
def backup(deck, tmp_path):
    add_memories(deck, "first", "second")
    apply(deck, plan_backup(deck, tmp_path / "backup"))
    return tmp_path / "backup"


@pytest.mark.parametrize("extension", ["jsonl", "json", "csv", "tsv", "parquet", "md"])
def test_an_export_replaces_an_export_and_no_backup(deck, backup, tmp_path, extension):
    path = tmp_path / f"out.{extension}"
    export(deck, path, "project:empty")
    export(deck, path)
    add_memories(deck, "third")
    assert export(deck, path).memories == 3

    saved(path, backup.read_bytes())
    assert "--force" in memdeck("export", path, *flags(deck), exit_code=1).stderr
    assert path.read_bytes() == backup.read_bytes()
    assert memdeck_json("export", path, "--force", *flags(deck))["memories"] == 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.jsonl", '{"id": "1", "text": "typed by hand", "scope": "global"}\n'),
        ("package.json", '{\n  "name": "shop"\n}\n'),
        ("list.json", "[\n1,\n2\n]\n"),
        ("mine.csv", "timestamp,scope,category,text\n"),
        ("README.md", "# Memories\n\nOf my holidays.\n"),
        ("mine.parquet", None),
    ],
)
def test_an_export_leaves_other_files_alone(deck, tmp_path, name, content):
    path = tmp_path / name
    if content is None:
        pq.write_table(pa.table({"id": ["1"], "text": ["mine"]}), path)
    else:
        saved(path, content)
    before = path.read_bytes()
    with pytest.raises(RefusedError, match="not a file that `memdeck export` wrote"):
        export(deck, path)
    assert path.read_bytes() == before


@pytest.mark.slow
def test_a_report_replaces_a_report_and_no_other_file(visible, tmp_path):
    options = flags(visible.deck())
    memdeck("audit", "start", "--scope", "infra", *options)
    paths = [tmp_path / f"report.{extension}" for extension in ("md", "html", "csv")]
    outputs = [word for path in paths for word in ("-o", path)]
    memdeck("audit", "report", *outputs, *options)
    memdeck("audit", "report", *outputs, *options)

    notes = saved(tmp_path / "notes.md", "# Mine\n")
    assert "--force" in memdeck("audit", "report", "-o", notes, *options, exit_code=1).stderr
    assert notes.read_text() == "# Mine\n"
    memdeck("audit", "report", "-o", notes, "--force", *options)
    assert notes.read_text().startswith("# Memory audit of infra")


@pytest.mark.parametrize("table", ["memories", "documents"])
def test_restore_refuses_another_tools_store(backup, tmp_path, table):
    folder = tmp_path / "theirs"
    lance.write_dataset(pa.table({"id": ["1"], "text": ["theirs"]}), folder / f"{table}.lance")
    before = fingerprint(folder)
    with pytest.raises(StoreError, match="another tool"):
        plan_restore(deck_without_store(folder), backup)
    assert fingerprint(folder) == before


def test_restore_refuses_a_folder_of_notes_with_a_backup_in_it(backup, tmp_path):
    folder = tmp_path / "notes"
    folder.mkdir()
    saved(folder / "plans.md", "mine")
    saved(folder / "memdeck-2026.backup", backup.read_bytes())
    with pytest.raises(StoreError, match="holds other files"):
        plan_restore(deck_without_store(folder), backup)


def test_the_printed_way_back_works_as_it_stands(deck, backup):
    add_memories(deck, "third")
    report = apply(deck, plan_restore(deck, backup)).report
    command = report.lines[1].removeprefix("To go back to it: memdeck ")
    memdeck(*shlex.split(command), "--yes")
    assert sorted(deck.memories().rows["text"].to_pylist()) == ["first", "second", "third"]

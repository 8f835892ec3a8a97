import csv
import json
import math
import random

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memdeck_core.errors import BadInputError, RefusedError, StoreError
from memdeck_core.store.archive import write_archive
from memdeck_core.store.output import atomic_write
from memdeck_core.store.tables.common import MEMORIES
from memdeck_core.transfer.exporting import export
from tests.support.cli import flags, memdeck, memdeck_json
from tests.support.stores import HOSTILE_TEXTS, OLD_STORES, Fixture, add_memories, fingerprint
from tests.support.transfer import deck_without_store, every_row, import_file, read, saved

SEEDED = settings(
    max_examples=8,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
FORMULAS = ("=1+1", "+x", "-rf", "@SUM(A1)", "\t=x", " =x", "＝x", "'=x", "''=x")


def _column(field):
    if field.name == "vector":
        return st.lists(st.floats(width=32), min_size=3, max_size=3)
    if field.name in ("id", "text", "scope", "embeddingModel"):
        return st.text(min_size=field.name == "embeddingModel")
    if pa.types.is_string(field.type):
        return st.none() if field.name == "tags" else st.none() | st.text()
    return st.none() | (st.integers(0, 2**53) if pa.types.is_integer(field.type) else st.floats())


ANY_ROW = st.fixed_dictionaries({field.name: _column(field) for field in MEMORIES.schema})


@pytest.mark.slow
def test_the_plugins_store_survives_json_lines_json_and_parquet(visible, tmp_path):
    deck, before = visible.deck(), fingerprint(visible.store)
    for extension in ("jsonl", "json", "parquet"):
        path = tmp_path / f"all.{extension}"
        assert export(deck, path).memories == 156
        copy = deck_without_store(tmp_path / extension, embedder="none")
        import_file(copy, path)
        assert every_row(copy) == every_row(deck)
        assert not import_file(copy, path).applied
    assert fingerprint(visible.store) == before


@pytest.mark.slow
@pytest.mark.parametrize("name", OLD_STORES)
def test_stores_of_older_plugins_survive(tmp_path, name):
    deck = Fixture.old(name, tmp_path).deck()
    export(deck, tmp_path / "all.jsonl")
    copy = deck_without_store(tmp_path / "copy", embedder="none")
    import_file(copy, tmp_path / "all.jsonl")
    assert every_row(copy) == every_row(deck)


@pytest.mark.slow
@pytest.mark.parametrize("extension", ["jsonl", "parquet"])
@SEEDED
@given(rows=st.lists(ANY_ROW, min_size=1, max_size=12))
def test_any_rows_survive(tmp_path_factory, extension, rows):
    folder = tmp_path_factory.mktemp("trip")
    deck, copy = (deck_without_store(folder / name, embedder="none") for name in "ab")
    deck.store.table(MEMORIES).append(rows)
    export(deck, folder / f"all.{extension}")
    import_file(copy, folder / f"all.{extension}")
    assert every_row(copy) == every_row(deck)


@pytest.mark.parametrize("extension", ["csv", "tsv"])
@SEEDED
@given(texts=st.lists(st.text("'\"=+-@ \t\r\n,;\0x`é", min_size=1).filter(str.strip), max_size=30))
def test_any_text_survives_a_spreadsheet_file(tmp_path_factory, extension, texts):
    folder = tmp_path_factory.mktemp("trip")
    deck, texts = deck_without_store(folder / "store"), [*texts, *FORMULAS, *HOSTILE_TEXTS[:3]]
    add_memories(deck, *texts)
    export(deck, folder / f"all.{extension}")
    assert [draft.row["text"] for draft in read(folder / f"all.{extension}").drafts] == texts


def test_no_cell_of_a_csv_begins_like_a_formula(deck, tmp_path):
    add_memories(deck, *FORMULAS, category="=cmd()", scope="@scope")
    export(deck, tmp_path / "all.csv")
    with (tmp_path / "all.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["text"] for row in rows] == [f"'{text}" for text in FORMULAS]
    assert (rows[0]["category"], rows[0]["scope"]) == ("'=cmd()", "'@scope")


def test_csv_keeps_everything_but_the_vectors(visible, tmp_path):
    deck, copy = visible.deck(), deck_without_store(tmp_path / "copy")
    export(deck, tmp_path / "all.csv")
    import_file(copy, tmp_path / "all.csv")
    names = [n for n in MEMORIES.schema.names if n not in ("vector", "embeddingModel", "vectorDim")]
    was, now = (d.memories().table.select(names).sort_by("id").to_pylist() for d in (deck, copy))
    assert now == was


def test_markdown_keeps_stored_text_from_being_rendered(deck, tmp_path):
    add_memories(deck, "```\n# Heading\n<img src=x>\x1b[31m", scope="`<b>`", status="disabled")
    export(deck, tmp_path / "all.md")
    written = (tmp_path / "all.md").read_text("utf-8")
    assert "````text\n```\n# Heading\n<img src=x>␛[31m\n````\n" in written
    assert "## `` `<b>` ``" in written
    assert "**disabled**" in written


def test_the_command_exports_one_scope_or_only_active_memories(deck, tmp_path):
    add_memories(deck, "here", importance=math.nan)
    add_memories(deck, "hidden", scope="global", status="disabled")
    path = tmp_path / "out.jsonl"

    def texts(*options):
        done = memdeck_json("export", path, *options, *flags(deck), "--read-only")
        lines = path.read_text("utf-8").splitlines()
        assert done["memories"] == len(lines)
        return [json.loads(line, parse_constant=pytest.fail)["text"] for line in lines]

    assert texts() == ["here", "hidden"]
    assert texts("--scope", "global") == ["hidden"]
    assert texts("--active") == ["here"]
    assert "--format" in memdeck("export", "out.xlsx", *flags(deck), exit_code=1).stderr


def test_an_export_goes_nowhere_that_it_would_do_harm(deck, tmp_path):
    store = deck.store.location.folder
    (tmp_path / "link.csv").symlink_to(store / "memories.lance/data/x.csv")
    write_archive(tmp_path / "archive.jsonl", {})
    saved(tmp_path / "db.json", b"SQLite format 3\0")
    before = fingerprint(tmp_path)
    for path in (
        store / "a.csv",
        *(tmp_path / n for n in ("link.csv", "archive.jsonl", "db.json")),
    ):
        with pytest.raises(RefusedError):
            export(deck, path)
    with pytest.raises(BadInputError, match="no folder"):
        export(deck, tmp_path / "missing/a.csv")
    assert fingerprint(tmp_path) == before


def test_a_write_that_fails_leaves_the_old_file_and_no_other(home):
    path = saved(home / "a.csv", "old")

    def fill_the_disk():
        with atomic_write(path) as file:
            file.write(b"new")
            raise OSError(28, "No space left on device")

    with pytest.raises(StoreError, match="No space"):
        fill_the_disk()
    assert {p.name: p.read_text() for p in home.iterdir()} == {"a.csv": "old"}


def test_a_damaged_parquet_file_is_refused_or_read_right(deck, tmp_path):
    add_memories(deck, "the only text")
    export(deck, tmp_path / "all.parquet")
    sound, outcomes = (tmp_path / "all.parquet").read_bytes(), set()
    for place in random.Random(0).sample(range(len(sound)), 300):
        damaged = sound[:place] + bytes([sound[place] ^ 0x10]) + sound[place + 1 :]
        try:
            outcomes.update(d.row["text"] for d in read(saved(tmp_path / "a.pq", damaged)).drafts)
        except BadInputError:
            outcomes.add("refused")
    assert outcomes == {"the only text", "refused"}

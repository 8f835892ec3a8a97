import json

import numpy as np
import pyarrow as pa
import pytest

from memdeck_core.errors import BadInputError, RefusedError
from memdeck_core.store.archive import (
    from_json_rows,
    is_archive,
    json_objects,
    read_archive,
    write_archive,
)
from memdeck_core.store.arrow import from_matrix, to_matrix
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from tests.support.stores import HOSTILE_TEXTS, Fixture, add_memories


def read(path):
    return read_archive(path.read_text("utf-8").splitlines(), path.name)


def test_an_archive_is_plain_text_and_reads_back_as_stored(tmp_path):
    store = Fixture.old("v0.1.1-then-v0.8.3", tmp_path).deck().store
    rows = {spec: store.snapshot(spec).read_all() for spec in (MEMORIES, EVENTS)}
    path = tmp_path / "archive.jsonl"
    write_archive(path, rows)

    assert is_archive(path)
    assert read(path) == rows
    first = json.loads(path.read_text("utf-8").splitlines()[1])
    assert first["row"]["text"] == rows[MEMORIES]["text"][0].as_py()


def test_every_float32_survives_strict_json():
    bits = np.random.default_rng(0).integers(0, 2**32, (500, 64), dtype=np.uint32)
    matrix = bits.view(np.float32)
    matrix[0, :5] = [np.inf, -np.inf, np.nan, -0.0, 7.038531e-26]
    matrix[0, 5] = np.nextafter(matrix[0, 4], np.float32(0))
    rows = pa.table({"importance": [float("nan")] * 500, "vector": from_matrix(matrix)})

    parsed = [json.loads(line, parse_constant=pytest.fail) for line in json_objects(rows)]
    back = from_json_rows(parsed, rows.schema)
    assert np.array_equal(to_matrix(back["vector"]), matrix, equal_nan=True)
    assert np.isnan(back["importance"].to_numpy()).all()


def test_missing_vectors_and_bytes_survive():
    vectors = pa.array([[1, 2], None, [None, 4], [5, 6]], pa.list_(pa.float32(), 2))
    rows = pa.table({"blob": [b"\0\xff", None, b"", b"x"], "vector": vectors}).slice(1)
    assert from_json_rows([json.loads(line) for line in json_objects(rows)], rows.schema) == rows


@pytest.mark.parametrize("cut", [lambda t: t[:-40], lambda t: t[: t.rindex('{"table"')]])
def test_an_archive_that_was_cut_off_is_refused(deck, tmp_path, cut):
    add_memories(deck, *HOSTILE_TEXTS, "one\u2028line")
    path = tmp_path / "archive.jsonl"
    write_archive(path, {MEMORIES: deck.store.snapshot(MEMORIES).read_all()})
    assert read(path)[MEMORIES].num_rows == 5

    path.write_text(cut(path.read_text("utf-8")), "utf-8")
    with pytest.raises(BadInputError, match="cut off"):
        read(path)


def test_an_archive_replaces_no_file_and_enters_no_table(deck, tmp_path):
    path = tmp_path / "archive.jsonl"
    write_archive(path, {})
    with pytest.raises(RefusedError, match="already exists"):
        write_archive(path, {})
    with pytest.raises(RefusedError, match="inside a store"):
        write_archive(deck.store.location.folder / "memories.lance/_versions/a.jsonl", {})

"""Imports, archives and backups. What is accepted is applied, and the store must then work."""

import csv
import hashlib
import io
import json
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import strategies as st

from memdeck_core.errors import MemdeckError
from memdeck_core.journal.applying import apply
from memdeck_core.store.archive import write_archive
from memdeck_core.store.tables.common import EVENTS, MEMORIES
from memdeck_core.transfer.importing import plan_import
from memdeck_core.transfer.restore import plan_restore
from memdeck_core.transfer.source import ImportSource
from tests.fuzz import mutations
from tests.fuzz.harness import target
from tests.fuzz.mutations import overwritten, spoilt_bytes, spoilt_json, spoilt_value

_TYPED = [
    {"text": "Use pnpm.", "id": "m1", "scope": "global", "timestamp": "2026-03-01T09:30Z"},
    {"text": "Zoë owns billing.", "importance": 0.5, "recallCount": 3, "status": "disabled"},
    {"text": "Third.", "lastRecalled": "25/03/2026", "metadata": {"a": [1]}, "tags": ["x"]},
    {"text": "Fourth.", "vector": [0.5, 1], "embeddingModel": "other", "vectorDim": 2},
]
_OTHER_TOOLS = [
    {"type": "entity", "name": "Ada", "entityType": "person", "observations": ["Likes Go"]},
    {"type": "relation", "from": "Ada", "to": "Shop", "relationType": "owns"},
    {"text": "Title", "ts": 1.7e9, "metadata": {"l2_content": "More.", "valid_until": 5}},
]
_COLUMNS = list(dict.fromkeys(name for row in _TYPED for name in row))
_ARROW_VALUES = (
    pa.array([2**62], pa.timestamp("s")),
    pa.array([1], pa.timestamp("ns", "Europe/Oslo")),
    pa.array([2**31 - 1], pa.date32()),
    pa.array([1], pa.duration("ns")),
    pa.array([1], pa.time64("ns")),
    pa.array([b"\xff"]),
    pa.array([2**64 - 1], pa.uint64()),
    pa.array([1], pa.decimal128(30, 2)),
    pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
    pa.array([[None, 1.0]]),
    pa.array([["a"]]),
    pa.array([[[1.0]]]),
    pa.array([{"at": 2**62}], pa.struct({"at": pa.timestamp("ms")})),
    pa.array(["x"]).dictionary_encode(),
    pa.nulls(1),
)


def _csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore")
    writer.writeheader()
    writer.writerows(row for row in rows if isinstance(row, dict))
    return mutations.encoded(text.getvalue())


def _parquet(columns):
    file = io.BytesIO()
    pq.write_table(pa.table({"text": ["Use pnpm."], **columns}), file, compression="none")
    return file.getvalue()


def _stored_rows(bench):
    bench.memdeck("export", "rows.json")
    row = json.loads((bench.home / "rows.json").read_bytes())[0]
    return [row | {"id": "m1", "vector": row["vector"][:2]}]


def _import(bench, name, content):
    deck = bench.deck()
    try:
        apply(deck, plan_import(deck, ImportSource(bench.write(name, content))))
    except MemdeckError:
        bench.assert_untouched()
        raise
    assert set(bench.ids) <= set(bench.deck().memories().rows["id"].to_pylist())
    _use(bench)


def _use(bench):
    try:
        bench.memdeck("list", "--all")
        bench.memdeck("export", "again.csv")
        bench.memdeck("search", "port", "--all-scopes")
        bench.memdeck("history")
    except MemdeckError as error:
        raise AssertionError("What was accepted has spoilt the store.") from error


@target(spoilt_bytes(_csv(_TYPED)) | spoilt_value(_TYPED).map(_csv))
def import_csv(bench, content):
    _import(bench, "in.csv", content)


@target(spoilt_json(_TYPED) | spoilt_json({"memories": _TYPED}))
def import_json(bench, content):
    _import(bench, "in.json", content)


@target(
    lambda bench: spoilt_json(_TYPED, lines=True) | spoilt_json(_stored_rows(bench), lines=True)
)
def import_json_lines(bench, content):
    _import(bench, "in.jsonl", content)


@target(
    overwritten(_parquet({"timestamp": [1.7e12], "vector": [[0.5, 1.0]]}))
    | st.dictionaries(st.sampled_from(_COLUMNS), st.sampled_from(_ARROW_VALUES), max_size=2).map(
        lambda columns: _parquet({k: v for k, v in columns.items() if _fits_parquet(v)})
    )
)
def import_parquet(bench, content):
    _import(bench, "in.parquet", content)


@target(
    spoilt_bytes(b"---\nname: a\ndate: 2026-03-01\nimportance: 0.5\ntags:\n- x\n---\nUse pnpm.")
)
def import_note(bench, content):
    _import(bench, "in.md", content)


@target(spoilt_json(_OTHER_TOOLS, lines=True))
def import_from_other_tools(bench, content):
    _import(bench, "in.jsonl", content)


def _fits_parquet(column):
    try:
        return bool(_parquet({"other": column}))
    except pa.ArrowException:
        return False


def _archives(bench):
    store, path = bench.deck().store, bench.home / "archive.jsonl"
    write_archive(path, {spec: store.snapshot(spec).read_all()[:1] for spec in (MEMORIES, EVENTS)})
    lines = [json.loads(line) for line in path.read_bytes().splitlines()]
    for line in lines[1:]:
        line["row"]["id"] = "new"
    vector = lines[1]["row"].pop("vector")  # Its many numbers would draw most of the mutations.
    with_vector = f'"row": {{"vector": {json.dumps(vector)}, '.encode()
    return spoilt_json(lines, lines=True).map(
        lambda text: text.replace(b'"row": {', with_vector, 1)
    )


@target(_archives)
def import_archive(bench, content):
    _import(bench, "in.jsonl", content)


def _sealed(members):
    """With a true checksum, as whoever edits a backup on purpose would leave it."""
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as bundle:
        bundle.comment = b"0" * 64
        for name, content in members.items():
            bundle.writestr(zipfile.ZipInfo(name), content)
    return _resealed(file.getvalue())


def _resealed(content):
    return content[:-64] + hashlib.sha256(content[:-64]).hexdigest().encode()


def _backups(bench):
    bench.memdeck("delete", bench.ids[0], "--yes")
    bench.memdeck("backup", "whole.zip", "--yes")
    with zipfile.ZipFile(bench.home / "whole.zip") as bundle:
        members = {name: bundle.read(name) for name in bundle.namelist()}

    def with_spoilt(name):
        sample = members[name]
        spoilt = spoilt_json(json.loads(sample)) if name.endswith("json") else overwritten(sample)
        return spoilt.map(lambda content: _sealed(members | {name: content}))

    return st.one_of(overwritten(_sealed(members)).map(_resealed), *map(with_spoilt, members))


@target(_backups)
def restore(bench, content):
    deck = bench.deck()
    try:
        apply(deck, plan_restore(deck, bench.write("in.zip", content)))
    except MemdeckError:
        bench.assert_untouched()
        raise
    _use(bench)

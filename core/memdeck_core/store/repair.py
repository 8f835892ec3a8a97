"""Mending a damaged table, keeping every file that the repair takes out of it."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.file import LanceFileReader

from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.damage import manifests, unreadable_fragments, unreadable_manifests
from memdeck_core.store.failures import LANCE_ERRORS
from memdeck_core.store.table import Table

SET_ASIDE = "memdeck_set_aside"
"""A folder in the store. Erasure deletes any file in it that holds the erased text."""

_DATA_FILE = re.compile(rb"[0-9a-f]{50}\.lance")
_VERSION_HINT = "latest_version_hint.json"


@dataclass(frozen=True)
class Diagnosis:
    table: Table
    manifests: list[str]
    """Those that cannot be read."""
    last_good: int | None
    fragments: dict[int, int]
    """For each unreadable fragment of the last good version, the rows that it held."""
    stranded: pa.Table | None
    """Rows that the lost commits wrote, and that the last good version lacks."""

    def __bool__(self) -> bool:
        return bool(self.manifests or self.fragments)


def diagnose(table: Table) -> Diagnosis:
    """Reads every manifest and every data file of the last good version."""
    bad = unreadable_manifests(table.location, table.name)
    versions = manifests(table.location, table.name)
    good = [version for version, name in versions.items() if name not in bad]
    if not good:
        return Diagnosis(table, bad, None, {}, None)
    dataset = table.location.open(table.name, good[-1])
    fragments = unreadable_fragments(dataset.get_fragments())
    stranded = _stranded_rows(table, dataset) if good[-1] < max(versions) else None
    return Diagnosis(table, bad, good[-1], fragments, stranded)


def mend(diagnoses: Sequence[Diagnosis], aside: Path) -> None:
    """The caller holds the lease."""
    for diagnosis in diagnoses:
        _take_out_the_unreadable(diagnosis, aside)
    for diagnosis in diagnoses:  # Only now does the store take writes again.
        if diagnosis.stranded is not None:
            diagnosis.table.append(diagnosis.stranded)


def _take_out_the_unreadable(diagnosis: Diagnosis, aside: Path) -> None:
    table, root = diagnosis.table, Path(diagnosis.table.uri)
    if diagnosis.last_good is None:
        shutil.move(root, aside / root.name)
        return
    aside /= root.name
    aside.mkdir(exist_ok=True)
    dataset = table.location.open(table.name, diagnosis.last_good)
    for path in (*_files_of(dataset, diagnosis.fragments), *_stranded_files(dataset)):
        if path.is_file():
            shutil.copy2(path, aside / path.name)
    (root / "_versions" / _VERSION_HINT).unlink(missing_ok=True)
    for name in diagnosis.manifests:
        shutil.move(root / "_versions" / name, aside / name)
    if diagnosis.fragments:
        drop = lance.LanceOperation.Delete([], list(diagnosis.fragments), "memdeck")
        lance.LanceDataset.commit(table.uri, drop, read_version=dataset.version)


def _files_of(dataset: lance.LanceDataset, fragment_ids: dict[int, int]) -> list[Path]:
    fragments = (f.metadata for f in dataset.get_fragments() if f.fragment_id in fragment_ids)
    return [Path(dataset.uri, "data", file.path) for meta in fragments for file in meta.files]


def _stranded_files(dataset: lance.LanceDataset) -> list[Path]:
    """The data files that transactions begun from this version, or a later one, added."""
    names: set[str] = set()
    for path in Path(dataset.uri).glob("_transactions/*.txn"):
        begun_from = path.name.partition("-")[0]
        if begun_from.isdecimal() and int(begun_from) >= dataset.version:
            names.update(name.decode() for name in _DATA_FILE.findall(path.read_bytes()))
    names -= {file.path for part in dataset.get_fragments() for file in part.metadata.files}
    return [Path(dataset.uri, "data", name) for name in sorted(names)]


def _stranded_rows(table: Table, dataset: lance.LanceDataset) -> pa.Table:
    """The plugin updates a row by a delete and an append, so losing the append loses the row."""
    key, parts = table.spec.key, [dataset.schema.empty_table()]
    for path in _stranded_files(dataset):
        try:
            rows = LanceFileReader(str(path)).read_all().to_table()
            parts.append(conform(rows, dataset.schema, table.spec.defaults))
        except LANCE_ERRORS:
            continue
    rows = pa.concat_tables(parts)
    held = table.snapshot().read([key])[key].to_pylist()
    return rows.filter(pc.invert(is_in(rows[key], held)))

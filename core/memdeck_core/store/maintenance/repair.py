"""Repairing a damaged table, while keeping every file that the repair takes out of it."""

import re
import shutil
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

import lance
import pyarrow as pa
import pyarrow.compute as pc
from lance.file import LanceFileReader

from memdeck_core.store.arrow import conform, is_in
from memdeck_core.store.location import LANCE_ERRORS
from memdeck_core.store.maintenance.damage import (
    manifests,
    unreadable_fragments,
    unreadable_manifests,
)
from memdeck_core.store.table import OWN_DELETE, Table

SET_ASIDE = "memdeck_set_aside"
"""Repairs put files in this folder of the store. Erasure deletes any that hold erased text."""

_DATA_FILE_NAME = re.compile(rb"[0-9a-f]{50}\.lance")
_VERSION_HINT = "latest_version_hint.json"


@dataclass(frozen=True)
class Diagnosis:
    """A diagnosis says what is wrong with a table. It is false if nothing is."""

    table: Table
    manifests: list[str]
    """These manifests cannot be read."""
    last_good: int | None
    """This is the newest version that opens, if any does."""
    fragments: dict[int, int]
    """This maps each unreadable fragment of that version to the number of rows that it held."""
    stranded: pa.Table | None
    """The lost commits wrote these rows, and the last good version lacks them."""

    def __bool__(self) -> bool:
        return bool(self.manifests or self.fragments)


def diagnose(table: Table) -> Diagnosis:
    """Find what is wrong, by reading every manifest and the files of the last good version."""
    unreadable = unreadable_manifests(table.location, table.name)
    versions = manifests(table.location, table.name)
    good_versions = [version for version, name in versions.items() if name not in unreadable]
    if not good_versions:
        return Diagnosis(table, unreadable, last_good=None, fragments={}, stranded=None)
    last_good = good_versions[-1]
    dataset = table.location.open(table.name, last_good)
    fragments = unreadable_fragments(dataset.get_fragments())
    stranded = _stranded_rows(table, dataset) if last_good < max(versions) else None
    return Diagnosis(table, unreadable, last_good, fragments, stranded)


def repair_tables(diagnoses: Sequence[Diagnosis], aside: Path) -> None:
    """Move what is unreadable to `aside`, and add the stranded rows. The caller holds the lease."""
    for diagnosis in diagnoses:
        _set_aside_unreadable(diagnosis, aside)
    for diagnosis in diagnoses:  # Only now does the store take writes again.
        if diagnosis.stranded is not None:
            diagnosis.table.append(diagnosis.stranded)


def _set_aside_unreadable(diagnosis: Diagnosis, aside: Path) -> None:
    table = diagnosis.table
    folder = Path(table.uri)
    destination = aside / folder.name
    if diagnosis.last_good is None:
        shutil.move(folder, destination)
        return
    destination.mkdir(exist_ok=True)
    dataset = table.location.open(table.name, diagnosis.last_good)
    for path in (*_fragment_files(dataset, diagnosis.fragments), *_stranded_files(dataset)):
        if path.is_file():
            shutil.copy2(path, destination / path.name)
    (folder / "_versions" / _VERSION_HINT).unlink(missing_ok=True)
    for name in diagnosis.manifests:
        shutil.move(folder / "_versions" / name, destination / name)
    if diagnosis.fragments:
        delete = lance.LanceOperation.Delete([], list(diagnosis.fragments), OWN_DELETE)
        lance.LanceDataset.commit(table.uri, delete, read_version=dataset.version)


def _fragment_files(dataset: lance.LanceDataset, fragment_ids: Collection[int]) -> list[Path]:
    paths = []
    for fragment in dataset.get_fragments():
        if fragment.fragment_id in fragment_ids:
            paths += [Path(dataset.uri, "data", file.path) for file in fragment.metadata.files]
    return paths


def _stranded_files(dataset: lance.LanceDataset) -> list[Path]:
    """Return the data files added by transactions that began from this version or a later one."""
    names: set[str] = set()
    for path in Path(dataset.uri).glob("_transactions/*.txn"):
        begun_from = path.name.partition("-")[0]
        if begun_from.isdecimal() and int(begun_from) >= dataset.version:
            names.update(name.decode() for name in _DATA_FILE_NAME.findall(path.read_bytes()))
    for fragment in dataset.get_fragments():
        names -= {file.path for file in fragment.metadata.files}
    return [Path(dataset.uri, "data", name) for name in sorted(names)]


def _stranded_rows(table: Table, dataset: lance.LanceDataset) -> pa.Table:
    """Return the rows of the stranded files whose keys the table lacks.

    An agent may update a row by a delete and an append, so losing the append loses the row.
    """
    batches = [dataset.schema.empty_table()]
    for path in _stranded_files(dataset):
        try:
            rows = LanceFileReader(str(path)).read_all().to_table()
            batches.append(conform(rows, dataset.schema, table.spec.defaults))
        except LANCE_ERRORS:
            continue
    rows = pa.concat_tables(batches)
    key = table.spec.key
    present_keys = table.snapshot().read([key])[key].to_pylist()
    return rows.filter(pc.invert(is_in(rows[key], present_keys)))

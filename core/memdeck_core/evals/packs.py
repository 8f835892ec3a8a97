"""Benchmark packs: finding, checking and installing them."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.errors import BadInputError, NotFoundError, RefusedError, StoreError
from memdeck_core.evals.fields import CORRECT_IT, FormatError
from memdeck_core.evals.files import (
    Scan,
    find,
    make_folder,
    read_record,
    read_records,
    scan,
    write_json,
)
from memdeck_core.evals.formats import Manifest, PackMemory, require_distinct
from memdeck_core.evals.layout import EvalStore
from memdeck_core.store.location import require_local
from memdeck_core.text.display import one_line

MANIFEST, MEMORIES = "manifest.json", "memories.jsonl"
DEFAULT_K = 5


@dataclass(frozen=True)
class Pack:
    manifest: Manifest
    memories: Sequence[PackMemory] | None = None
    """None if it is about the operator's own store."""

    @property
    def k(self) -> int:
        return self.manifest.k or DEFAULT_K

    @property
    def digest(self) -> str:
        """Of what is asked and what is searched, by which two runs are known to be comparable."""
        cases = [case.to_json("notes", "conversation") for case in self.manifest.cases]
        content = json.dumps([cases, [memory.to_json() for memory in self.memories or ()]])
        return hashlib.sha256(content.encode()).hexdigest()[:16]

    def cut_at(self, k: int | None) -> "Pack":
        return Pack(self.manifest.model_copy(update={"k": k or self.k}), self.memories)

    def within(self, scope: str | None) -> "Pack":
        """With that scope for the cases that name none."""
        cases = [c.model_copy(update={"scope": c.scope or scope}) for c in self.manifest.cases]
        return Pack(self.manifest.model_copy(update={"cases": cases}), self.memories)

    def summary(self) -> dict[str, Any]:
        manifest = self.manifest
        return {
            "benchmarkId": manifest.benchmark_id,
            "title": manifest.title,
            "totalCases": len(manifest.cases),
            "tags": manifest.tags or [],
            "sourceLinks": manifest.source_links or [],
        }


def scan_packs(store: EvalStore) -> Scan[Manifest]:
    return scan(Manifest, find(store.benchmarks, MANIFEST))


def read_pack(source: Path) -> Pack:
    """From a folder that holds a manifest, or from a manifest alone."""
    if not require_local(source).exists():
        raise NotFoundError(f"There is no {source}.", f"Give a {MANIFEST}, or its folder.")
    manifest = read_record(Manifest, _manifest_path(source))
    if not (source.is_dir() and (source / MEMORIES).exists()):
        return Pack(manifest)
    memories = read_records(PackMemory, source / MEMORIES, lines=True)
    try:
        require_distinct("memories", [memory.id for memory in memories])
    except FormatError as error:
        raise error.in_file(source / MEMORIES) from None
    return Pack(manifest, memories)


def find_pack(store: EvalStore, benchmark_id: str) -> Pack:
    found, usual = scan_packs(store), store.benchmarks / benchmark_id
    folders = [path.parent for path, m in found.valid.items() if m.benchmark_id == benchmark_id]
    if folders:
        return read_pack(usual if usual in folders else folders[0])
    for invalid in found.invalid:
        if Path(invalid.path).parent.name == benchmark_id:
            raise BadInputError(f"{invalid.path}: {invalid.error}", CORRECT_IT)
    known = ", ".join(sorted({manifest.benchmark_id for manifest in found.valid.values()}))
    raise NotFoundError(
        f"There is no pack called '{one_line(benchmark_id, 60)}' in {store.benchmarks}.",
        f"There are: {one_line(known, 300)}." if known else "`memdeck benchmark-import` adds one.",
    )


def validate(source: Path) -> dict[str, Any]:
    summary, source = read_pack(source).summary(), source.absolute()
    return {"sourcePath": str(source), "manifestPath": str(_manifest_path(source)), **summary}


def import_pack(store: EvalStore, source: Path, *, force: bool = False) -> dict[str, Any]:
    """Copy a pack's whole folder, or a lone manifest with the memories that lie beside it."""
    summary = validate(source)
    if source.is_dir() and store.root.resolve().is_relative_to(source.resolve()):
        raise RefusedError(
            f"{source} holds the eval store itself.", "Give the pack its own folder."
        )

    def copy(into: Path) -> None:
        if source.is_dir():
            shutil.copytree(source, into, copy_function=_copy_file, dirs_exist_ok=True)
            for folder in (into, *(path for path in into.rglob("*") if path.is_dir())):
                folder.chmod(0o700)  # Erasure must be able to rewrite a copy of a read-only pack.
            return
        shutil.copyfile(source, into / MANIFEST)
        if source.name == MANIFEST and source.with_name(MEMORIES).exists():
            shutil.copyfile(source.with_name(MEMORIES), into / MEMORIES)
            read_pack(into)

    return {**summary, **_install(store, summary["benchmarkId"], copy, force)}


def save_pack(store: EvalStore, pack: Pack, *, force: bool = False) -> dict[str, Any]:
    def write(into: Path) -> None:
        write_json(into / MANIFEST, pack.manifest.to_json())
        if pack.memories is not None:
            write_json(into / MEMORIES, [memory.to_json() for memory in pack.memories], lines=True)

    return {**pack.summary(), **_install(store, pack.manifest.benchmark_id, write, force)}


def _install(
    store: EvalStore, benchmark_id: str, fill: Callable[[Path], None], force: bool
) -> dict[str, Any]:
    """The new pack is complete before the old one is touched, which may be its very source."""
    target = store.benchmarks / benchmark_id
    if (overwritten := target.exists()) and not force:
        raise RefusedError(f"{target} already exists.", "Add --force to replace it.")
    make_folder(store.benchmarks)
    try:
        with tempfile.TemporaryDirectory(prefix=".import-", dir=store.root) as scratch:
            new, old = Path(scratch, "new"), Path(scratch, "old")
            new.mkdir()
            fill(new)
            try:
                if overwritten:
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    except OSError as error:
        cause = f"Could not write {target}: {one_line(str(error), 200)}."
        raise StoreError(cause, "Nothing was replaced. Check the files' permissions.") from None
    return {"targetDir": str(target), "overwritten": overwritten}


def _copy_file(source: str, target: str) -> None:
    """A pack from elsewhere may link to a device, which would be copied without end."""
    if Path(source).is_file():
        shutil.copyfile(source, target)


def _manifest_path(source: Path) -> Path:
    return source / MANIFEST if source.is_dir() else source

"""Reading, checking and installing benchmark packs.

A pack is a folder with a manifest of cases, and perhaps with the memories to ask them of.
"""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.errors import BadInputError, NotFoundError, RefusedError, StoreError
from memdeck_core.evals.files import (
    EvalStore,
    RecordScan,
    find_files,
    make_folder,
    read_record,
    read_records,
    scan_records,
    write_json,
)
from memdeck_core.evals.formats import (
    CORRECT_THE_FILE,
    FormatError,
    Manifest,
    PackMemory,
    require_distinct,
)
from memdeck_core.store.location import require_local
from memdeck_core.text.display import one_line

_MANIFEST_FILE = "manifest.json"
_MEMORIES_FILE = "memories.jsonl"
_DEFAULT_K = 5


@dataclass(frozen=True)
class Pack:
    """A pack is a manifest, with the memories that it brings."""

    manifest: Manifest
    memories: Sequence[PackMemory] | None = None
    """This is None if the pack is about the operator's own store."""

    @property
    def k(self) -> int:
        """Return the number of results that count for each case."""
        return self.manifest.k or _DEFAULT_K

    @property
    def digest(self) -> str:
        """Return a digest of the cases and memories, which shows whether two runs compare."""
        cases = [case.to_json("notes", "conversation") for case in self.manifest.cases]
        memories = [memory.to_json() for memory in self.memories or ()]
        return hashlib.sha256(json.dumps([cases, memories]).encode()).hexdigest()[:16]

    def cut_at(self, k: int | None) -> "Pack":
        """Return the pack with another `k`, if one is given."""
        return Pack(self.manifest.model_copy(update={"k": k or self.k}), self.memories)

    def within(self, scope: str | None) -> "Pack":
        """Return the pack with this scope for the cases that name none."""
        cases = [
            case.model_copy(update={"scope": case.scope or scope}) for case in self.manifest.cases
        ]
        return Pack(self.manifest.model_copy(update={"cases": cases}), self.memories)

    def summary(self) -> dict[str, Any]:
        """Return what the commands print about a pack, as JSON."""
        manifest = self.manifest
        return {
            "benchmarkId": manifest.benchmark_id,
            "title": manifest.title,
            "totalCases": len(manifest.cases),
            "tags": manifest.tags or [],
            "sourceLinks": manifest.source_links or [],
        }


def scan_packs(store: EvalStore) -> RecordScan[Manifest]:
    """Read the manifest of every installed pack."""
    return scan_records(Manifest, find_files(store.benchmarks, _MANIFEST_FILE))


def find_pack(store: EvalStore, benchmark_id: str) -> Pack:
    """Read an installed pack. Of several with this id, take the one in the folder of that name."""
    packs = scan_packs(store)
    folders = [
        path.parent
        for path, manifest in packs.valid.items()
        if manifest.benchmark_id == benchmark_id
    ]
    if folders:
        usual_folder = store.benchmarks / benchmark_id
        return read_pack(usual_folder if usual_folder in folders else folders[0])
    for invalid in packs.invalid:
        if Path(invalid.path).parent.name == benchmark_id:
            raise BadInputError(f"{invalid.path}: {invalid.error}", CORRECT_THE_FILE)
    names = ", ".join(sorted({manifest.benchmark_id for manifest in packs.valid.values()}))
    raise NotFoundError(
        f"There is no pack called '{one_line(benchmark_id, 60)}' in {store.benchmarks}.",
        f"There are: {one_line(names, 300)}." if names else "`memdeck benchmark-import` adds one.",
    )


def read_pack(source: Path) -> Pack:
    """Read a pack from its folder, or from a manifest alone."""
    if not require_local(source).exists():
        raise NotFoundError(f"There is no {source}.", f"Give a {_MANIFEST_FILE}, or its folder.")
    manifest = read_record(Manifest, _manifest_path(source))
    memories_path = source / _MEMORIES_FILE
    if not source.is_dir() or not memories_path.exists():
        return Pack(manifest)
    memories = read_records(PackMemory, memories_path, lines=True)
    require_distinct_memories(memories, memories_path)
    return Pack(manifest, memories)


def require_distinct_memories(memories: Sequence[PackMemory], path: Path) -> None:
    """Raise an error that names the file if two of its memories have the same id."""
    try:
        require_distinct("memories", [memory.id for memory in memories])
    except FormatError as error:
        raise error.in_file(path) from None


def validate_pack(source: Path) -> dict[str, Any]:
    """Return the summary of a pack that is not installed, or raise for its first fault."""
    summary = read_pack(source).summary()
    source = source.absolute()
    return {"sourcePath": str(source), "manifestPath": str(_manifest_path(source)), **summary}


def import_pack(store: EvalStore, source: Path, *, force: bool = False) -> dict[str, Any]:
    """Install a copy of a pack's whole folder, or of a manifest and the memories beside it."""
    summary = validate_pack(source)
    if source.is_dir() and store.root.resolve().is_relative_to(source.resolve()):
        cause = f"{source} holds the eval store itself."
        raise RefusedError(cause, "Give the pack its own folder.")
    copy = _copy_folder if source.is_dir() else _copy_manifest
    installed = _install(store, summary["benchmarkId"], lambda target: copy(source, target), force)
    return {**summary, **installed}


def save_pack(store: EvalStore, pack: Pack, *, force: bool = False) -> dict[str, Any]:
    """Install a pack that was made in memory, and return its summary."""

    def write(folder: Path) -> None:
        write_json(folder / _MANIFEST_FILE, pack.manifest.to_json())
        if pack.memories is not None:
            memories = [memory.to_json() for memory in pack.memories]
            write_json(folder / _MEMORIES_FILE, memories, lines=True)

    return {**pack.summary(), **_install(store, pack.manifest.benchmark_id, write, force)}


def _install(
    store: EvalStore, benchmark_id: str, fill: Callable[[Path], None], force: bool
) -> dict[str, Any]:
    """Have `fill` make a new folder, and only then replace the old one, which may be its source."""
    target = store.benchmarks / benchmark_id
    is_replacing = target.exists()
    if is_replacing and not force:
        raise RefusedError(f"{target} already exists.", "Add --force to replace it.")
    make_folder(store.benchmarks)
    try:
        with tempfile.TemporaryDirectory(prefix=".import-", dir=store.root) as scratch:
            new = Path(scratch, "new")
            old = Path(scratch, "old")
            new.mkdir()
            fill(new)
            try:
                if is_replacing:
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    except OSError as error:
        cause = f"Could not write {target}: {one_line(str(error), 200)}."
        raise StoreError(cause, "Nothing was replaced. Check the files' permissions.") from None
    return {"targetDir": str(target), "overwritten": is_replacing}


def _copy_folder(source: Path, target: Path) -> None:
    shutil.copytree(source, target, copy_function=_copy_regular_file, dirs_exist_ok=True)
    subfolders = [path for path in target.rglob("*") if path.is_dir()]
    for folder in (target, *subfolders):
        folder.chmod(0o700)  # Erasure must be able to rewrite a copy of a read-only pack.


def _copy_manifest(source: Path, target: Path) -> None:
    shutil.copyfile(source, target / _MANIFEST_FILE)
    memories_path = source.with_name(_MEMORIES_FILE)
    if source.name == _MANIFEST_FILE and memories_path.exists():
        shutil.copyfile(memories_path, target / _MEMORIES_FILE)
        read_pack(target)  # Only the manifest has been checked so far.


def _copy_regular_file(source: str, target: str) -> None:
    """Skip anything else, since a pack may link to a device, which would be copied without end."""
    if Path(source).is_file():
        shutil.copyfile(source, target)


def _manifest_path(source: Path) -> Path:
    return source / _MANIFEST_FILE if source.is_dir() else source

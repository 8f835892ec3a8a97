"""The files that memdeck keeps outside its tables, and how erasure takes a text out of them.

Whatever writes such a file must list its folder in `KEPT_FILES`, or erasure will not reach it.
"""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from memdeck_core.config.sections import EvalSettings, ObjectiveStateSettings
from memdeck_core.config.settings import Settings
from memdeck_core.store.location import Location
from memdeck_core.store.maintenance.repair import SET_ASIDE
from memdeck_core.store.output import atomic_write
from memdeck_core.store.store import OWN_TABLES
from memdeck_core.text.quotes import REDACTED, Quotes

_JSON_SUFFIXES = (".json", ".jsonl")
_SUFFIXES_WITHOUT_TEXT = (".arrow", ".lock")
"""The cache's files and the lease end so. They hold only ids and numbers."""


@dataclass(frozen=True)
class KeptFiles:
    """This describes one group of kept files.

    Unless they are disposable or opaque, they are JSON or JSON Lines. Erasure then cuts the text
    out of their strings, and removes any object whose `scope` is decommissioned.
    """

    about: str
    paths: Callable[[Settings], Iterable[Path]]
    """This lists the files and folders, which need not exist."""
    disposable: bool = False
    """If set, a file that holds erased text is deleted."""
    opaque: bool = False
    """If set, the files are made from texts but cannot be searched. Every erasure deletes them."""


def state_root(settings: Settings) -> Path:
    """Return the store's folder in memdeck's data folder. Unlike its cache, it must not be lost."""
    return settings.places.own_data / "state" / settings.cache_dir.name


def own_tables_folder(settings: Settings) -> Path:
    """Return the folder for memdeck's tables, where they cannot lie beside the agent's memories."""
    return state_root(settings) / OWN_TABLES


def eval_folder(settings: Settings) -> Path:
    """Return the folder of the eval store, whose packs and exports quote queries and memories."""
    chosen = settings.own(EvalSettings).folder
    return settings.places.expand(chosen) if chosen else state_root(settings) / "evals"


def objective_state_folder(settings: Settings) -> Path:
    """Return the folder of the objective-state store."""
    chosen = settings.own(ObjectiveStateSettings).folder
    return settings.places.expand(chosen) if chosen else state_root(settings) / "objective-state"


def visits_folder(settings: Settings) -> Path:
    """Return the folder that records each user's last visit, as a time and findings' keys."""
    return state_root(settings) / "visits"


def file_ids_path(settings: Settings) -> Path:
    """Return the file with the ids of memories that are files, where memdeck made or moved them."""
    return state_root(settings) / "file-ids.json"


def derived_vectors_folder(settings: Settings) -> Path:
    """Return the folder of the vectors that memdeck works out where the agent keeps none."""
    return settings.cache_dir / "vectors"


def earlier_indexes_folder(settings: Settings) -> Path:
    """Return the folder that has, by a digest, the order and time of an agent's earlier indexes."""
    return settings.cache_dir / "earlier-indexes"


def turn_summaries_folder(settings: Settings) -> Path:
    """Return the folder of the ids, times and offsets read from an agent's transcripts."""
    return settings.cache_dir / "turns"


def findings_folder(settings: Settings) -> Path:
    """Return the folder in which scans keep what they worked out about each text."""
    return settings.cache_dir / "findings"


def small_files_folder(settings: Settings) -> Path:
    """Return the folder that has, for each fragmented table, a summary of its small files."""
    return settings.cache_dir / "small-files"


def used_folder_record(settings: Settings, folder: Path) -> Path:
    """Return the file that records that a folder was written to. It holds that folder's path."""
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return state_root(settings) / "used-folders" / f"{name}.path"


def _eval_folders(settings: Settings) -> Iterator[Path]:
    """Yield the folders that the settings name, the default ones, and all that were recorded."""
    yield eval_folder(settings)
    yield objective_state_folder(settings)
    root = state_root(settings)
    yield root / "evals"
    yield root / "objective-state"
    for record in root.glob("used-folders/*.path"):
        folder = Path(os.fsdecode(record.read_bytes()))
        if record == used_folder_record(settings, folder):  # A damaged record names another.
            yield folder


def _set_aside_folders(settings: Settings) -> Iterator[Path]:
    yield own_tables_folder(settings) / SET_ASIDE
    store_folder = Location(settings.store).folder
    if store_folder:
        yield store_folder / SET_ASIDE


KEPT_FILES = (
    KeptFiles("the eval and objective-state stores", _eval_folders),
    KeptFiles(
        "the cached vectors of packs",
        lambda settings: settings.cache_dir.glob("evals-*.npz"),
        opaque=True,
    ),
    KeptFiles(
        "the derived vectors and the earlier indexes",
        lambda settings: [derived_vectors_folder(settings), earlier_indexes_folder(settings)],
        opaque=True,
    ),
    KeptFiles(
        "the results of scans",
        lambda settings: [findings_folder(settings), small_files_folder(settings)],
        opaque=True,
    ),
    KeptFiles("the last visit", lambda settings: [visits_folder(settings)], disposable=True),
    KeptFiles("the ids of files", lambda settings: [file_ids_path(settings)]),
    KeptFiles(
        "the cache, with the summaries of turns",
        lambda settings: [settings.cache_dir],
        disposable=True,
    ),
    KeptFiles("what repairs set aside", _set_aside_folders, disposable=True),
)


def list_kept_files(settings: Settings) -> Iterator[tuple[KeptFiles, Path]]:
    """Yield every kept file that exists, with the group that it belongs to."""
    for group in KEPT_FILES:
        paths = set()
        for root in group.paths(settings):
            paths.update([root, *root.rglob("*")])
        for path in sorted(paths):
            if path.is_file():
                yield group, path


def scrub_kept_files(settings: Settings, quotes: Quotes, scope: str | None = None) -> int:
    """Take the quotations, and the scope, out of every kept file. Return how many changed."""
    changed_count = 0
    for group, path in list_kept_files(settings):
        if _scrub_file(group, path, quotes, scope):
            changed_count += 1
    return changed_count


def delete_opaque_files(settings: Settings) -> None:
    """Delete the files that are made from texts, which a reader may write during an erasure."""
    for group, path in list_kept_files(settings):
        if group.opaque:
            path.unlink(missing_ok=True)


def replace_ids_in_files(settings: Settings, new_ids: Mapping[str, str]) -> None:
    """Replace these ids in every kept file. A disposable file that holds one is deleted."""
    old_ids = Quotes(phrases=new_ids)
    for group, path in list_kept_files(settings):
        if group.opaque:
            continue
        content = path.read_bytes()
        ids_in_file = {content[start:end] for start, end in old_ids.spans_in(content)}
        if not ids_in_file:
            continue
        if group.disposable:
            path.unlink()
            continue
        for old_id in ids_in_file:
            content = content.replace(old_id, new_ids[old_id.decode()].encode())
        with atomic_write(path) as file:
            file.write(content)


def file_holds(name: str, content: bytes, quotes: Quotes) -> bool:
    """Tell whether a file holds a quotation. In JSON, only text values count."""
    if not quotes.may_be_in(content):
        return False
    if name.endswith(_JSON_SUFFIXES):
        with suppress(ValueError, RecursionError):
            values = _json_values(name, content)
            if _scrub_value(values, quotes, None) != values:
                return True
            return quotes.only_long().in_bytes(content)
    if name.endswith(_SUFFIXES_WITHOUT_TEXT):
        return quotes.only_long().in_bytes(content)
    return quotes.in_bytes(content)


def _scrub_file(group: KeptFiles, path: Path, quotes: Quotes, scope: str | None) -> bool:
    """Scrub or delete one file, and tell whether it changed."""
    if not group.opaque and not group.disposable:
        return path.suffix in _JSON_SUFFIXES and _scrub_json_file(path, quotes, scope)
    if group.opaque or file_holds(path.name, path.read_bytes(), quotes):
        path.unlink()
        return True
    return False


def _scrub_json_file(path: Path, quotes: Quotes, scope: str | None) -> bool:
    try:
        old_values = _json_values(path.name, path.read_bytes())
        new_values = _scrub_value(old_values, quotes, scope)
    except (ValueError, RecursionError):
        return False  # The receipt searches its bytes, and names it if the text is there.
    if new_values == old_values:
        return False
    if not new_values:
        path.unlink()
        return True
    indent = None if path.suffix == ".jsonl" else 2
    with atomic_write(path) as file:
        file.writelines(f"{json.dumps(value, indent=indent)}\n".encode() for value in new_values)
    return True


def _json_values(name: str, content: bytes) -> list[Any]:
    documents = content.splitlines() if name.endswith(".jsonl") else [content]
    return [json.loads(document) for document in documents if document]


def _scrub_value(value: Any, quotes: Quotes, scope: str | None, field_name: str = "") -> Any:
    """Return a JSON value without the quotations, and without the objects of that scope."""

    def stays(item: Any) -> bool:
        return scope is None or not isinstance(item, dict) or item.get("scope") != scope

    if isinstance(value, list):
        return [_scrub_value(item, quotes, scope, field_name) for item in value if stays(item)]
    if isinstance(value, dict):
        items = {key: item for key, item in value.items() if stays(item)}
        return {key: _scrub_value(item, quotes, scope, key) for key, item in items.items()}
    if not isinstance(value, str):
        return value
    return REDACTED if quotes.is_one(value) else quotes.cut_field(value, field_name)

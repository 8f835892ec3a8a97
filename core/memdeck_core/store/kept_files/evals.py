"""The eval store, whose packs and exports quote queries and memories, and the objective state."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from memdeck_core.config.sections.evals import Evals, ObjectiveState
from memdeck_core.config.settings import Settings
from memdeck_core.store.files import KeptFiles


def eval_folder(settings: Settings) -> Path:
    return _folder(settings, settings.own(Evals).folder, "evals")


def objective_state_folder(settings: Settings) -> Path:
    return _folder(settings, settings.own(ObjectiveState).folder, "objective-state")


def state_root(settings: Settings) -> Path:
    """Return the store's own folder for these files. Unlike its cache, it is never thrown away."""
    return settings.places.own_data / "state" / settings.cache_dir.name


def used_folder_record(settings: Settings, folder: Path) -> Path:
    """Return the file that records that a folder was written to. It holds that folder's path."""
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()[:16]
    return state_root(settings) / "used-folders" / f"{name}.path"


def _folders_ever_used(settings: Settings) -> Iterator[Path]:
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


def _folder(settings: Settings, chosen: str, name: str) -> Path:
    return settings.places.expand(chosen) if chosen else state_root(settings) / name


EVALS = KeptFiles("the eval and objective-state stores", _folders_ever_used)
PACK_VECTORS = KeptFiles(
    "the cached vectors of packs",
    lambda settings: settings.cache_dir.glob("evals-*.npz"),
    opaque=True,
)

"""The eval store, whose packs and exports quote queries and memories, and the objective state."""

from pathlib import Path

from memdeck_core.config.sections.evals import Evals, ObjectiveState
from memdeck_core.config.settings import Settings
from memdeck_core.store.files import KeptFiles


def eval_folder(settings: Settings) -> Path:
    return _folder(settings, settings.own(Evals).folder, "evals")


def objective_state_folder(settings: Settings) -> Path:
    return _folder(settings, settings.own(ObjectiveState).folder, "objective-state")


def _folder(settings: Settings, chosen: str, name: str) -> Path:
    """By default each store has its own, apart from its cache, which may be thrown away."""
    if chosen:
        return settings.places.expand(chosen)
    return settings.places.own_data / "state" / settings.cache_dir.name / name


EVALS = KeptFiles("the eval store", eval_folder)
OBJECTIVE_STATE = KeptFiles("the objective-state store", objective_state_folder)

"""Files that the store does not depend on."""

from pathlib import Path

from memdeck_core.config.settings import Settings
from memdeck_core.store.files import KeptFiles
from memdeck_core.store.location import Location
from memdeck_core.store.repair import SET_ASIDE


def _set_aside(settings: Settings) -> list[Path]:
    folder = Location(settings.store).folder
    return [folder / SET_ASIDE] if folder else []


CACHE = KeptFiles("the cache", lambda settings: [settings.cache_dir], disposable=True)
REPAIRS = KeptFiles("what repairs set aside", _set_aside, disposable=True)

"""Everything that configures one run of memdeck."""

import dataclasses
import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, cast

from memdeck_core.config import sections
from memdeck_core.config.files import read_layer
from memdeck_core.config.options import Effective, Notice, Resolver
from memdeck_core.config.places import Places
from memdeck_core.config.plugin import PluginSettings
from memdeck_core.config.plugin_sources import load_plugin_settings
from memdeck_core.discovery import members
from memdeck_core.errors import BadInputError

T = TypeVar("T")

SETTINGS_FILE = "settings.json"
_STORE_VARIABLE = "MEMDECK_STORE"


@dataclass(frozen=True)
class Settings:
    store: str
    """An absolute folder, or a URI."""
    store_origin: str
    opencode_data: Path
    embedder: str | None
    """The embedder that was asked for. None leaves the choice to the plugin and the store."""
    read_only: bool
    plugin: PluginSettings
    plugin_configured: bool
    plugin_effective: tuple[Effective, ...]
    own_effective: tuple[Effective, ...]
    notices: tuple[Notice, ...]
    places: Places = dataclasses.field(repr=False)
    sections: Mapping[type, object] = dataclasses.field(repr=False)

    def own(self, section: type[T]) -> T:
        """One of the dataclasses in `memdeck_core.config.sections`, filled in."""
        return cast(T, self.sections[section])

    @property
    def cache_dir(self) -> Path:
        """The folder, outside the store, for what looking at this store works out."""
        digest = hashlib.sha256(os.fsencode(self.store)).hexdigest()[:16]
        return self.places.own_data / "stores" / digest


def load_settings(
    *,
    store: str | Path | None = None,
    opencode_data: str | Path | None = None,
    embedder: str | None = None,
    read_only: bool = False,
    environ: Mapping[str, str] | None = None,
    cwd: Path | None = None,
) -> Settings:
    """Read the plugin's settings and memdeck's. An argument that is given beats both."""
    places = Places(dict(os.environ) if environ is None else environ, cwd or Path.cwd())
    loaded = load_plugin_settings(places)
    notices = list(loaded.notices)
    own_file = read_layer(places.own_config / SETTINGS_FILE, notices)
    resolver = Resolver([own_file] if own_file else [], places.environ, "MEMDECK_")
    own: dict[type, object] = {
        kind: resolver.section(kind)
        for kind in members(sections)
        if isinstance(kind, type) and dataclasses.is_dataclass(kind)
    }
    location = str(store or loaded.settings.db_path)
    origin = next(e.origin for e in loaded.effective if e.key == "dbPath")
    if store:
        origin = _STORE_VARIABLE if location == places.environ.get(_STORE_VARIABLE) else "--store"
    return Settings(
        store=_absolute(places, location),
        store_origin=origin,
        opencode_data=places.expand(str(opencode_data)) if opencode_data else places.opencode_data,
        embedder=embedder,
        read_only=read_only,
        plugin=loaded.settings,
        plugin_configured=loaded.configured,
        plugin_effective=loaded.effective,
        own_effective=tuple(resolver.effective.values()),
        notices=(*notices, *resolver.notices),
        places=places,
        sections=own,
    )


def _absolute(places: Places, location: str) -> str:
    try:
        if location.lower().startswith("file://"):  # A folder has one lock, however it is named.
            location = _path_in(location)
        return location.rstrip("/") if "://" in location else str(places.expand(location).resolve())
    except (ValueError, RuntimeError) as error:
        raise BadInputError(
            f"The store's path, {location!a}, cannot be used: {error}.",
            "Correct it, or, if it has accented letters, set PYTHONUTF8=1.",
        ) from None


def _path_in(uri: str) -> str:
    from urllib.request import url2pathname  # It takes longer to import than all of `config`.

    host, slash, path = uri[len("file://") :].partition("/")
    if host.lower() not in ("", "localhost"):
        raise BadInputError(f"{uri!a} names the host {host!a}.", "Give the folder's own path.")
    return url2pathname(slash + path)

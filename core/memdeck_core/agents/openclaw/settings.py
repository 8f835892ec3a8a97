"""Where a memory plugin keeps its store, and the settings that go with that store."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from memdeck_core.agents.openclaw.host import DEFAULT_AGENT, Host, hosts, read_host
from memdeck_core.config.agent import AgentSettings, Embedding, Installation, Ollama, OpenAI
from memdeck_core.config.options import DEFAULT_ORIGIN, EffectiveSetting
from memdeck_core.config.places import Places
from memdeck_core.config.settings import absolute_location
from memdeck_core.errors import BadInputError
from memdeck_core.models.embedder import NO_EMBEDDER, UNKNOWN_MODEL
from memdeck_core.text.jsontext import as_object, as_text

_DEFAULT_MODEL = "text-embedding-3-small"
_OPENAI_PROVIDERS = ("", "openai", "openai-compatible")


@dataclass(frozen=True)
class OpenClawSettings(AgentSettings):
    """The settings of one store of a memory plugin."""

    model: str = UNKNOWN_MODEL
    """The model that made the store's vectors. The table does not record it."""
    workspaces: dict[Path, str] = field(default_factory=dict)
    """The agents' folders, each with the id of its agent."""
    mirror_folders: tuple[Path, ...] = ()
    """The other folders to which the plugin may mirror its memories."""
    access: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The scopes that an agent reads, by its own scope, where the settings list them."""

    def readable_scopes(self, scope: str) -> tuple[str, ...]:
        """Return the scopes that the agent whose own scope this is may read."""
        if scope in self.access:
            return tuple(dict.fromkeys((scope, *self.access[scope])))
        return super().readable_scopes(scope)


@dataclass(frozen=True)
class PluginLayout:
    """This finds the stores and the settings of one plugin."""

    plugin: str
    """The plugin's id in OpenClaw's settings."""
    folder_name: str
    """The name of its store's folder, unless `dbPath` gives another."""
    has_global_scope: bool

    def likely_stores(self, places: Places) -> list[str]:
        """Return where the plugin's stores may be, the one in use first."""
        return [store for host in hosts(places) for store in self._stores_of(host)]

    def installation(self, places: Places, location: str | None = None) -> Installation:
        """Return the settings of the store at a location, by default of the one in use."""
        for host in hosts(places):
            if location is None or self._has_store(host, location):
                return self._installation_in(host)
        assert location is not None
        return self._installation_of_copy(places, location)

    def _key(self, name: str) -> str:
        return f"plugins.entries.{self.plugin}.config.{name}"

    def _stores_of(self, host: Host) -> list[str]:
        defaults = [host.folder / "memory" / self.folder_name]
        if host.folder == host.places.folder_in("OPENCLAW_STATE_DIR"):
            # The plugins' own default does not follow the state folder in every release.
            defaults.append(host.places.home / ".openclaw/memory" / self.folder_name)
        stores = sorted(map(str, defaults), key=lambda store: not Path(store).exists())
        named = host.text(self._key("dbPath"))
        return [host.resolve(named), *stores] if named else stores

    def _has_store(self, host: Host, location: str) -> bool:
        for store in self._stores_of(host):
            try:
                if absolute_location(host.places, store) == location:
                    return True
            except BadInputError:
                continue
        return False

    def _installation_in(self, host: Host) -> Installation:
        is_configured = host.settings.lookup(self._key("embedding")) is not None
        embedding = self._embedding(host)
        mirror_folders = [host.folder / "memory/md-mirror"]
        if host.text(self._key("mdMirror.dir")):
            mirror_folders.append(Path(host.resolve(host.text(self._key("mdMirror.dir")))))
        named_workspaces = {folder: agent for agent, folder in host.workspaces().items()}
        settings = OpenClawSettings(
            provider=self.plugin,
            include_global_scope=self.has_global_scope,
            embedding=embedding,
            model=self._model(host),
            workspaces=_usual_workspaces(host.folder) | named_workspaces,
            mirror_folders=tuple(mirror_folders),
            access=self._access(host),
        )
        conversations = host.folder / "agents"
        return Installation(
            store=self._stores_of(host)[0],
            store_origin=self._origin(host, "dbPath"),
            conversations=conversations if conversations.is_dir() else None,
            settings=settings,
            effective=(
                EffectiveSetting("dbPath", self._stores_of(host)[0], self._origin(host, "dbPath")),
                EffectiveSetting(
                    "embedding.model", settings.model, self._origin(host, "embedding")
                ),
            ),
            notices=host.notices,
            configured=is_configured,
        )

    def _installation_of_copy(self, places: Places, location: str) -> Installation:
        """Describe a store that no settings here name, such as a copy from another machine.

        If it lies in a copy of a state folder, the model and the workspaces are taken from there.
        No address or path in that copy's settings is followed: they lead to the original's.
        """
        settings = OpenClawSettings(self.plugin, include_global_scope=self.has_global_scope)
        parent = Path(location).parent
        if "://" in location or parent.name != "memory":
            return Installation(location, settings=settings)
        host = read_host(places, parent.parent)
        settings = replace(
            settings,
            model=self._model(host),
            workspaces=_usual_workspaces(host.folder),
            mirror_folders=(parent / "md-mirror",),
            access=self._access(host),
        )
        return Installation(location, settings=settings, notices=host.notices)

    def _origin(self, host: Host, name: str) -> str:
        return host.settings.origin if host.settings.lookup(self._key(name)) else DEFAULT_ORIGIN

    def _model(self, host: Host) -> str:
        if host.settings.lookup(self._key("embedding")) is None:
            return UNKNOWN_MODEL
        return host.text(self._key("embedding.model")) or _DEFAULT_MODEL

    def _embedding(self, host: Host) -> Embedding:
        """Return the service that the plugin embeds with, if memdeck can call the same one."""
        provider = host.text(self._key("embedding.provider"))
        model = self._model(host)
        address = host.text(self._key("embedding.baseURL"))
        address = address or host.text(self._key("embedding.baseUrl"))
        if provider == "ollama":
            address = address.rstrip("/").removesuffix("/v1")
            return Embedding("ollama", ollama=Ollama(model, address or Ollama.base_url))
        if provider not in _OPENAI_PROVIDERS and not address:
            return Embedding(NO_EMBEDDER)  # Only OpenClaw knows where that provider is.
        if provider == "openai" and not address:
            address = host.text("models.providers.openai.baseUrl")
        width = host.settings.lookup(self._key("embedding.dimensions"))
        openai = OpenAI(
            model=model,
            base_url=address or OpenAI.base_url,
            api_key=host.text(self._key("embedding.apiKey")),
            width=width
            if isinstance(width, int) and model.startswith("text-embedding-3")
            else None,
        )
        return Embedding("openai", openai=openai)

    def _access(self, host: Host) -> dict[str, tuple[str, ...]]:
        access = {}
        for agent, scopes in as_object(
            host.settings.lookup(self._key("scopes.agentAccess"))
        ).items():
            if isinstance(scopes, list):
                access[f"agent:{agent}"] = tuple(filter(None, map(as_text, scopes)))
        return access


def _usual_workspaces(state_folder: Path) -> dict[Path, str]:
    """Return the workspaces that lie where OpenClaw puts them unless it is told otherwise."""
    workspaces = {state_folder / "workspace": DEFAULT_AGENT}
    for folder in sorted(state_folder.glob("workspace-*")):
        workspaces[folder] = folder.name.removeprefix("workspace-")
    return workspaces

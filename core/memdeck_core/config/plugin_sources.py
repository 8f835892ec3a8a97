"""Finding the plugin's settings where it does, in its order of precedence."""

from dataclasses import dataclass

from memdeck_core.config import plugin
from memdeck_core.config.files import read_layer
from memdeck_core.config.options import DEFAULT_ORIGIN, Effective, Layer, Notice, Option, Resolver
from memdeck_core.config.places import Places
from memdeck_core.config.plugin_files import (
    PLUGIN_NAME,
    PREFIX,
    opencode_config_paths,
    sidecar_paths,
)

_REPLACED_WHOLE = ("embedding.retry", "retention")
_TOO_LATE_IN_OPENCODE_CONFIG = ("dbPath", "retention")
_RETENTION = Option("retention.effectivenessEventsDays", ("RETENTION_EVENTS_DAYS",), 90)


@dataclass(frozen=True)
class LoadedPlugin:
    settings: plugin.PluginSettings
    effective: tuple[Effective, ...]
    notices: tuple[Notice, ...]
    configured: bool
    """Whether OpenCode lists the plugin, or any file or variable configures it."""


def load_plugin_settings(places: Places) -> LoadedPlugin:
    notices: list[Notice] = []
    opencode = [layer for p in opencode_config_paths(places) if (layer := read_layer(p, notices))]
    layers = [*_legacy_layers(opencode, notices), *_sidecar_layers(places, notices)]
    resolver = Resolver(layers, places.environ, PREFIX, _REPLACED_WHOLE)
    settings = resolver.section(
        plugin.PluginSettings,
        retention_days=_retention_days(resolver),
        embedding=_embedding(resolver, Resolver([], places.environ, PREFIX)),
        retrieval=resolver.section(plugin.Retrieval),
        dedup=resolver.section(plugin.Dedup),
        injection=resolver.section(plugin.Injection, profiles=_profiles(resolver)),
    )
    configured = (
        bool(layers)
        or any(name.startswith(PREFIX) for name in places.environ)
        or any(PLUGIN_NAME in str(layer.lookup("plugin")) for layer in opencode)
    )
    effective = tuple(resolver.effective[key] for key in sorted(resolver.effective))
    return LoadedPlugin(settings, effective, (*notices, *resolver.notices), configured)


def _legacy_layers(opencode: list[Layer], notices: list[Notice]) -> list[Layer]:
    """The `memory` blocks, less the keys that the plugin has used before it reads them."""
    layers = []
    for layer in opencode:
        if not isinstance(block := layer.lookup("memory"), dict):
            continue
        for key in _TOO_LATE_IN_OPENCODE_CONFIG:
            if key in block:
                cause = f"the plugin ignores memory.{key} here, and so does memdeck."
                notices.append(Notice(layer.origin, cause, f"Move it to {PLUGIN_NAME}.json."))
        kept = {k: v for k, v in block.items() if k not in _TOO_LATE_IN_OPENCODE_CONFIG}
        layers.append(Layer(layer.origin, kept))
    return layers


def _sidecar_layers(places: Places, notices: list[Notice]) -> list[Layer]:
    paths = sidecar_paths(places)
    if paths and places.environ.get(PREFIX + "CONFIG_PATH", "").strip() and not paths[-1].exists():
        cause = f"names {paths[-1]}, which does not exist."
        notices.append(Notice(PREFIX + "CONFIG_PATH", cause, "Correct or unset it."))
    return [layer for path in paths if (layer := read_layer(path, notices, plugin_reads=True))]


def _embedding(resolver: Resolver, variables_only: Resolver) -> plugin.Embedding:
    uses_openai = resolver.section(plugin.Embedding).provider == "openai"
    return plugin.Embedding(
        provider="openai" if uses_openai else "ollama",
        ollama=(variables_only if uses_openai else resolver).section(plugin.Ollama),
        openai=(resolver if uses_openai else variables_only).section(plugin.OpenAI),
        retry=resolver.section(plugin.Retry),
    )


def _retention_days(resolver: Resolver) -> int | None:
    complaints = len(resolver.notices)
    days: int = resolver.value(_RETENTION)
    usable = len(resolver.notices) == complaints
    if usable and resolver.effective[_RETENTION.key].origin == DEFAULT_ORIGIN:
        resolver.effective[_RETENTION.key] = Effective(_RETENTION.key, None, DEFAULT_ORIGIN)
        return None
    return days if days >= 0 else _RETENTION.default


def _profiles(resolver: Resolver) -> dict[str, plugin.Profile]:
    def number(task: str, name: str, default: int, low: int) -> int:
        variable = f"INJECTION_{'DOCS' if task == 'documentation' else task.upper()}_{name}"
        return int(resolver.value(Option(PREFIX + variable, (variable,), default, low)))

    return {
        task: plugin.Profile(
            number(task, "MAX_MEMORIES", profile.max_memories, 1),
            number(task, "BUDGET_TOKENS", profile.budget_tokens, 256),
        )
        for task, profile in plugin.DEFAULT_PROFILES.items()
    }

"""Finding the plugin's settings where it does, in its order of precedence."""

from dataclasses import replace

from memdeck_core.agents.opencode.files import (
    PLUGIN_NAME,
    PREFIX,
    lists_plugin,
    opencode_configs,
    opencode_data,
    plugin_scripts,
    sidecar_paths,
)
from memdeck_core.agents.opencode.settings import (
    DEFAULT_PROFILES,
    PluginDedup,
    PluginEmbedding,
    PluginInjection,
    PluginOllama,
    PluginOpenAI,
    PluginRetry,
    PluginSettings,
    Retrieval,
)
from memdeck_core.config.agent import Installation, Profile
from memdeck_core.config.files import read_layer
from memdeck_core.config.options import DEFAULT_ORIGIN, Effective, Layer, Option, Resolver
from memdeck_core.config.places import Places
from memdeck_core.errors import Problem
from memdeck_core.text.display import one_line

_REPLACED_WHOLE = ("embedding.retry", "retention")
_RETENTION = Option("retention.effectivenessEventsDays", ("RETENTION_EVENTS_DAYS",), 90)


def load_plugin_settings(places: Places) -> Installation:
    """Read the settings that the plugin would use in this environment and folder."""
    notices: list[Problem] = []
    opencode = opencode_configs(places, notices)
    notices += _memory_block_notices(opencode)
    layers = _sidecar_layers(places, notices)
    resolver = Resolver(layers, places.environ, PREFIX, _REPLACED_WHOLE)
    variables_only = Resolver([], places.environ, PREFIX)
    settings = resolver.section(
        PluginSettings,
        retention_days=_retention_days(resolver),
        embedding=_embedding(resolver, variables_only),
        retrieval=_retrieval(resolver),
        dedup=resolver.section(PluginDedup),
        injection=resolver.section(PluginInjection, profiles=_profiles(resolver)),
    )
    configured = (
        bool(layers)
        or any(name.startswith(PREFIX) for name in places.environ)
        or any(lists_plugin(places, config) for config in opencode)
        or bool(plugin_scripts(places))
    )
    effective = tuple(resolver.effective[key] for key in sorted(resolver.effective))
    notices += [*resolver.notices, *variables_only.notices]
    cap_is_set = resolver.effective["maxEntriesPerScope"].origin != DEFAULT_ORIGIN
    return Installation(
        store=settings.db_path,
        store_origin=resolver.effective["dbPath"].origin,
        conversations=opencode_data(places),
        settings=replace(settings, cap_is_set=cap_is_set),
        effective=effective,
        notices=tuple(dict.fromkeys(notices)),
        configured=configured,
    )


def _memory_block_notices(opencode: list[Layer]) -> list[Problem]:
    """Report each `memory` block in OpenCode's config. OpenCode never passes one to the plugin."""
    notices = []
    for config in opencode:
        block = config.lookup("memory")
        if not isinstance(block, dict):
            continue
        keys = one_line(", ".join(f"memory.{key}" for key in block), 200) or "it"
        cause = (
            f'OpenCode does not pass on the "memory" block, so the plugin ignores {keys}, '
            "and so does memdeck."
        )
        remedy = (
            f"Delete the block. To put a setting into effect, move it to {PLUGIN_NAME}.json; "
            "a new dbPath or embedding model there changes the store or its vectors."
        )
        notices.append(Problem(f"{config.origin}: {cause}", remedy))
    return notices


def _sidecar_layers(places: Places, notices: list[Problem]) -> list[Layer]:
    paths = sidecar_paths(places)
    if paths and places.environ.get(PREFIX + "CONFIG_PATH", "").strip() and not paths[-1].exists():
        cause = f"names {paths[-1]}, which does not exist."
        notices.append(Problem(f"{PREFIX}CONFIG_PATH: {cause}", "Correct or unset it."))
    return [layer for path in paths if (layer := read_layer(path, notices, plugin_reads=True))]


def _embedding(resolver: Resolver, variables_only: Resolver) -> PluginEmbedding:
    uses_openai = resolver.section(PluginEmbedding).provider == "openai"
    return PluginEmbedding(
        provider="openai" if uses_openai else "ollama",
        ollama=(variables_only if uses_openai else resolver).section(PluginOllama),
        openai=(resolver if uses_openai else variables_only).section(PluginOpenAI),
        retry=resolver.section(PluginRetry),
    )


def _retention_days(resolver: Resolver) -> int | None:
    complaints = len(resolver.notices)
    days: int = resolver.value(_RETENTION)
    usable = len(resolver.notices) == complaints
    if usable and resolver.effective[_RETENTION.key].origin == DEFAULT_ORIGIN:
        resolver.effective[_RETENTION.key] = Effective(_RETENTION.key, None, DEFAULT_ORIGIN)
        return None
    if days >= 0:
        return days
    origin = resolver.effective[_RETENTION.key].origin
    cause = f"{_RETENTION.key} is negative, so the plugin uses {_RETENTION.default}."
    resolver.notices.append(Problem(f"{origin}: {cause}", "Set it to 0 to keep events for ever."))
    return int(_RETENTION.default)


def _retrieval(resolver: Resolver) -> Retrieval:
    retrieval = resolver.section(Retrieval)
    if retrieval.vector_weight == retrieval.bm25_weight == 0:
        origin = resolver.effective["retrieval.vectorWeight"].origin
        cause = "vectorWeight and bm25Weight are both 0, so the plugin uses 0.7 and 0.3."
        resolver.notices.append(Problem(f"{origin}: {cause}", "Set one of them above 0."))
    return retrieval


def _profiles(resolver: Resolver) -> dict[str, Profile]:
    def number(task: str, name: str, default: int, low: int) -> int:
        variable = f"INJECTION_{'DOCS' if task == 'documentation' else task.upper()}_{name}"
        return int(resolver.value(Option(PREFIX + variable, (variable,), default, low)))

    return {
        task: Profile(
            number(task, "MAX_MEMORIES", profile.max_memories, 1),
            number(task, "BUDGET_TOKENS", profile.budget_tokens, 256),
        )
        for task, profile in DEFAULT_PROFILES.items()
    }

"""The limits on what memdeck injects, from the plugin's `injection` settings.

The plugin reads three of these keys and then ignores them. Whoever wrote one meant it as a limit,
so memdeck keeps to it.
"""

from memdeck_core.agents.opencode.files import PREFIX, read_sidecar, sidecar_paths
from memdeck_core.agents.opencode.ranking.injection import task_type
from memdeck_core.agents.opencode.settings import DEFAULT_PROFILES, plugin_settings
from memdeck_core.config.agent import Profile
from memdeck_core.config.options import Option, OptionResolver
from memdeck_core.deck import Deck

# A default of 0 stands for a key that is not set.
_OPTIONS = {
    "max_memories": Option("injection.maxMemories", ("INJECTION_MAX_MEMORIES",), 0, low=1),
    "budget_tokens": Option("injection.budgetTokens", ("INJECTION_BUDGET_TOKENS",), 0, low=256),
    "max_chars": Option("injection.maxCharsPerMemory", ("INJECTION_MAX_CHARS",), 0, low=100),
    "min_score": Option("injection.injectionFloor", ("INJECTION_FLOOR",), 0.0, low=0, high=1),
}
LIMIT_VARIABLES = tuple(PREFIX + option.variables[0] for option in _OPTIONS.values())


def profile_for(deck: Deck, prompt: str) -> Profile:
    """Return the limits for a prompt. One set for its type of task beats one set for all."""
    task = task_type(prompt)
    default = vars(DEFAULT_PROFILES[task])
    for_task = vars(plugin_settings(deck.settings).injection.profiles[task])
    set_for_task = {name: value for name, value in for_task.items() if value != default[name]}
    return Profile(**{**default, **deck.shared(_set_for_all_tasks), **set_for_task})


def _set_for_all_tasks(deck: Deck) -> dict[str, float]:
    places = deck.settings.places
    layers = [read_sidecar(path, []) for path in sidecar_paths(places)]
    resolver = OptionResolver([layer for layer in layers if layer], places.environ, PREFIX)
    values = {name: resolver.value(option) for name, option in _OPTIONS.items()}
    return {name: value for name, value in values.items() if value}

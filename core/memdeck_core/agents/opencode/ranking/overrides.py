"""The plugin's settings with some of them changed, by the keys of its settings file."""

import dataclasses
from typing import TypeVar

from memdeck_core.adapter.ranking import Overrides
from memdeck_core.agents.opencode.settings import PluginInjection, PluginSettings, Retrieval
from memdeck_core.config.options import Option, options_of

T = TypeVar("T", PluginSettings, Retrieval, PluginInjection)

_OF_THE_TOP_LEVEL = ("includeGlobalScope", "globalDiscountFactor")
_ONLY_SHORTEN_TEXT = ("injection.summarization", "injection.summaryTargetChars")


def ranking_options() -> dict[str, Option]:
    """The settings that decide what is injected."""
    top = [option for _, option in options_of(PluginSettings) if option.key in _OF_THE_TOP_LEVEL]
    rest = [option for kind in (Retrieval, PluginInjection) for _, option in options_of(kind)]
    return {option.key: option for option in (*rest, *top) if option.key not in _ONLY_SHORTEN_TEXT}


def overridden(settings: PluginSettings, overrides: Overrides) -> PluginSettings:
    return dataclasses.replace(
        _with(settings, overrides),
        retrieval=_with(settings.retrieval, overrides),
        injection=_with(settings.injection, overrides),
    )


def _with(section: T, overrides: Overrides) -> T:
    changes = {name: overrides[o.key] for name, o in options_of(section) if o.key in overrides}
    return dataclasses.replace(section, **changes)

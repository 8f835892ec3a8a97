"""The plugin's settings with some of them changed, by the keys of its settings file."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from memdeck_core.config.options import Option, options_of
from memdeck_core.config.plugin import Injection, PluginSettings, Retrieval
from memdeck_core.errors import BadInputError
from memdeck_core.text.display import one_line

T = TypeVar("T", PluginSettings, Retrieval, Injection)
Overrides = Mapping[str, Any]

_OF_THE_TOP_LEVEL = ("includeGlobalScope", "globalDiscountFactor")
_ONLY_SHORTEN_TEXT = ("injection.summarization", "injection.summaryTargetChars")


def ranking_options() -> dict[str, Option]:
    """The settings that decide what is injected."""
    top = [option for _, option in options_of(PluginSettings) if option.key in _OF_THE_TOP_LEVEL]
    rest = [option for kind in (Retrieval, Injection) for _, option in options_of(kind)]
    return {option.key: option for option in (*rest, *top) if option.key not in _ONLY_SHORTEN_TEXT}


def parse_overrides(pairs: Iterable[str]) -> dict[str, Any]:
    """From words such as `retrieval.recencyBoost=false`, read as the plugin would."""
    options, found = ranking_options(), {}
    for pair in pairs:
        key, _, raw = (part.strip() for part in pair.partition("="))
        if key not in options:
            raise BadInputError(
                f"'{one_line(key, 60)}' is not a setting that decides what is injected.",
                f"Give KEY=VALUE, with one of: {', '.join(options)}.",
            )
        if (value := options[key].parse(raw)) is None:
            usual = " or ".join(options[key].choices) or json.dumps(options[key].default)
            raise BadInputError(f"{key} cannot be '{one_line(raw, 40)}'.", f"Try {usual}.")
        if options[key].is_adjusted(raw):
            cause = f"{key} cannot be {one_line(raw, 40)}, which the plugin would read as {value}."
            raise BadInputError(cause, f"Give {options[key].wanted}.")
        found[key] = value
    return found


def overridden(settings: PluginSettings, overrides: Overrides) -> PluginSettings:
    return dataclasses.replace(
        _with(settings, overrides),
        retrieval=_with(settings.retrieval, overrides),
        injection=_with(settings.injection, overrides),
    )


def snippet(overrides: Overrides) -> str:
    """As the plugin's settings file spells them."""
    nested: dict[str, Any] = {}
    for key, value in overrides.items():
        section, _, name = key.rpartition(".")
        (nested.setdefault(section, {}) if section else nested)[name] = value
    return json.dumps(nested)


def _with(section: T, overrides: Overrides) -> T:
    changes = {name: overrides[o.key] for name, o in options_of(section) if o.key in overrides}
    return dataclasses.replace(section, **changes)

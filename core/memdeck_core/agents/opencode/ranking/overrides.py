"""The plugin's settings that decide what is injected, and which other values are worth trying."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

from memdeck_core.adapter.ranking import Overrides, Suggestion
from memdeck_core.agents.opencode.settings import PluginInjection, PluginRetrieval, PluginSettings
from memdeck_core.config.options import Option, options_of

T = TypeVar("T", PluginSettings, PluginRetrieval, PluginInjection)

_TOP_LEVEL_KEYS = ("includeGlobalScope", "globalDiscountFactor")
_KEYS_THAT_ONLY_SHORTEN_TEXT = ("injection.summarization", "injection.summaryTargetChars")

RANKING_OPTIONS: Mapping[str, Option] = {
    option.key: option
    for section in (PluginRetrieval, PluginInjection, PluginSettings)
    for _, option in options_of(section)
    if option.key not in _KEYS_THAT_ONLY_SHORTEN_TEXT
    and (section is not PluginSettings or option.key in _TOP_LEVEL_KEYS)
}

_NEWER_WIN = "Newer memories push out the right ones"
_NO_RECENCY = {"retrieval.recencyBoost": False}
_NO_IMPORTANCE = {"retrieval.importanceWeight": 0}
_NO_FEEDBACK = {"retrieval.feedbackWeight": 0}
_NO_DISCOUNT = {"globalDiscountFactor": 1}

RESET_THRESHOLDS = Suggestion(
    {"retrieval.minScore": 0.2, "injection.injectionFloor": 0.2},
    "Reset the score thresholds",
    "The thresholds keep the right memories out",
)

# Vector-only ranking is left out: answers are picked by cosine, so it would be its own judge.
SUGGESTIONS = (
    Suggestion(_NO_RECENCY, "Turn off the recency boost", _NEWER_WIN),
    Suggestion({"retrieval.recencyHalfLifeHours": 24 * 90}, "Let memories age slowly", _NEWER_WIN),
    Suggestion(_NO_IMPORTANCE, "Stop ranking by importance", "Importance outweighs the question"),
    Suggestion(_NO_FEEDBACK, "Stop ranking by feedback", "Feedback outweighs the question"),
    Suggestion(_NO_DISCOUNT, "Drop the discount on global memories", "Global memories lose out"),
    Suggestion(_NO_RECENCY | _NO_IMPORTANCE, "Stop ranking by age and importance", _NEWER_WIN),
    Suggestion(_NO_RECENCY | _NO_FEEDBACK, "Stop ranking by age and feedback", _NEWER_WIN),
    Suggestion({**_NO_RECENCY, **_NO_DISCOUNT}, "Stop ranking by age and scope", _NEWER_WIN),
    RESET_THRESHOLDS,
)

TUNING_GRID: Sequence[Sequence[Overrides]] = (
    [
        _NO_RECENCY,
        {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": 72},
        {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": 720},
        {"retrieval.recencyBoost": True, "retrieval.recencyHalfLifeHours": 8760},
    ],
    [
        {"retrieval.vectorWeight": tenths / 10, "retrieval.bm25Weight": (10 - tenths) / 10}
        for tenths in (1, 3, 5, 7, 9)
    ],
    [{"retrieval.rrfK": k} for k in (5, 20, 60)],
    [{"retrieval.importanceWeight": weight} for weight in (0, 0.1, 0.4)],
    [{"retrieval.feedbackWeight": weight} for weight in (0, 0.3, 0.6)],
    [{"globalDiscountFactor": factor} for factor in (0.7, 0.9, 1)],
    [{"retrieval.minScore": score} for score in (0.05, 0.2)],
)


def overridden(settings: PluginSettings, overrides: Overrides) -> PluginSettings:
    """Return the plugin's settings with some of them changed."""
    return dataclasses.replace(
        _override_section(settings, overrides),
        retrieval=_override_section(settings.retrieval, overrides),
        injection=_override_section(settings.injection, overrides),
    )


def ranking_values(settings: PluginSettings) -> Overrides:
    """Return the value of each setting that decides what is injected."""
    return {
        option.key: getattr(section, name)
        for section in (settings.retrieval, settings.injection, settings)
        for name, option in options_of(section)
        if option.key in RANKING_OPTIONS
    }


def ranking_signature(settings: PluginSettings) -> str:
    """Return a text that is the same for any two settings which rank and inject alike."""
    return repr((ranking_values(settings), settings.injection.profiles))


def distinct_settings(all_settings: Iterable[PluginSettings]) -> list[PluginSettings]:
    """Return the settings in order, without those that rank like an earlier one."""
    return list({ranking_signature(settings): settings for settings in all_settings}.values())


def _override_section(section: T, overrides: Overrides) -> T:
    changes = {
        name: option.parse(overrides[option.key])
        for name, option in options_of(section)
        if option.key in overrides
    }
    return dataclasses.replace(section, **changes)

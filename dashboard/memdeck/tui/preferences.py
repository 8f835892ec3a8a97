"""The user's own themes and keys, which are read before the first frame."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual.keys import Keys, format_key
from textual.theme import Theme

from memdeck_core.config import DashboardSettings, read_layer
from memdeck_core.errors import Problem
from memdeck_core.library import default_settings
from memdeck_themes import load_themes

_DEFAULT_THEME = "dark"
_NO_COLOR_THEME = "high-contrast"
"""In this theme only cursors and selections have a light background, as `NoColorFilter` needs."""
_MODIFIERS = frozenset({"ctrl", "shift", "alt", "meta", "super", "hyper"})
_NAMED_KEYS = frozenset(key.value for key in Keys)


@dataclass(frozen=True)
class Keymap:
    """The keymap holds the usable entries of the user's `keymap.json`."""

    path: Path
    keys: Mapping[str, str]
    """Binding ids, each with its keys separated by commas."""


@dataclass(frozen=True)
class Preferences:
    """The preferences say how the dashboard looks, and which keys it takes."""

    themes: Mapping[str, Theme]
    theme: str
    no_color: bool
    keymap: Keymap
    refresh_seconds: float
    problems: tuple[Problem, ...]
    last_theme_file: Path

    def remember_theme(self, name: str) -> None:
        """Save the choice of theme. On a read-only disk, it lasts only until the app quits."""
        with suppress(OSError):
            self.last_theme_file.parent.mkdir(parents=True, exist_ok=True)
            self.last_theme_file.write_text(name, encoding="utf-8")


def load_preferences() -> Preferences:
    """Read the themes and the keymap. Whatever cannot be used is listed in `problems`."""
    settings = default_settings()
    places = settings.places
    dashboard = settings.own(DashboardSettings)

    themes, ignored = load_themes(places.own_config / "themes")
    problems = [
        Problem(f"{path}: is not a usable theme ({cause}), so it is ignored.", "Correct it.")
        for path, cause in ignored.items()
    ]
    if dashboard.theme and dashboard.theme not in themes:
        cause = f"dashboard.theme: there is no theme {dashboard.theme}."
        problems.append(Problem(cause, f"Choose one of {', '.join(themes)}."))

    last_theme_file = places.own_data / "last-theme"
    candidates = (dashboard.theme, _read_last_theme(last_theme_file), _DEFAULT_THEME)
    theme = next(name for name in candidates if name in themes)
    no_color = bool(places.environ.get("NO_COLOR"))
    keymap = _read_keymap(places.own_config / "keymap.json", problems)
    return Preferences(
        themes=themes,
        theme=_NO_COLOR_THEME if no_color else theme,
        no_color=no_color,
        keymap=keymap,
        refresh_seconds=dashboard.refresh_seconds,
        problems=tuple(problems),
        last_theme_file=last_theme_file,
    )


def _read_last_theme(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _read_keymap(path: Path, problems: list[Problem]) -> Keymap:
    """Read the keymap. An entry with no usable key is left out, so its default key still works."""
    layer = read_layer(path, problems)
    entries = layer.values if layer else {}
    usable = {}
    for binding_id, value in entries.items():
        keys = [key.strip() for key in value.split(",")] if isinstance(value, str) else []
        if keys and all(_is_valid_key(key) for key in keys):
            usable[binding_id] = ",".join(keys)
        else:
            remedy = 'Give keys as text, such as "ctrl+d,delete".'
            problems.append(Problem(f"{path}: {binding_id} has no usable key.", remedy))
    return Keymap(path, usable)


def _is_valid_key(key: str) -> bool:
    if not key.isprintable():
        return False
    if len(key) == 1:
        return True
    *modifiers, name = key.split("+")
    symbol = format_key(name)  # This turns a name such as `slash` into its character.
    is_symbol = len(symbol) == 1 and symbol.isascii()
    is_known = name in _NAMED_KEYS or len(name) == 1 or is_symbol
    return is_known and set(modifiers) <= _MODIFIERS

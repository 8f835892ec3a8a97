"""The operator's own themes and keys. They are read before the first frame."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual.theme import Theme

from memdeck_core.config.files import read_layer
from memdeck_core.config.options import Notice
from memdeck_core.config.sections.dashboard import DashboardSettings
from memdeck_core.config.settings import load_settings
from memdeck_themes import load_themes


@dataclass(frozen=True)
class Preferences:
    themes: Mapping[str, Theme]
    theme: str
    keymap: Mapping[str, str]
    """Binding ids, each with its keys separated by commas."""
    refresh_seconds: float
    notices: tuple[Notice, ...]
    last_theme_file: Path

    def remember_theme(self, name: str) -> None:
        with suppress(OSError):  # On a read-only disk, the choice lasts until the app quits.
            self.last_theme_file.parent.mkdir(parents=True, exist_ok=True)
            self.last_theme_file.write_text(name, encoding="utf-8")


def load_preferences() -> Preferences:
    settings = load_settings()
    places, own = settings.places, settings.own(DashboardSettings)
    themes, ignored = load_themes(places.own_config / "themes")
    notices = [
        Notice(str(path), f"is not a usable theme ({cause}), so it is ignored.", "Correct it.")
        for path, cause in ignored.items()
    ]
    if own.theme and own.theme not in themes:
        remedy = f"Choose one of {', '.join(themes)}."
        notices.append(Notice("dashboard.theme", f"there is no theme {own.theme}.", remedy))
    last_theme_file = places.own_data / "last-theme"
    fallback = "high-contrast" if places.environ.get("NO_COLOR") else "dark"
    wanted = (own.theme, _last_theme(last_theme_file), fallback)
    keymap = _read_keymap(places.own_config / "keymap.json", notices)
    return Preferences(
        themes=themes,
        theme=next(name for name in wanted if name in themes),
        keymap=keymap,
        refresh_seconds=own.refresh_seconds,
        notices=tuple(notices),
        last_theme_file=last_theme_file,
    )


def _last_theme(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


def _read_keymap(path: Path, notices: list[Notice]) -> dict[str, str]:
    layer = read_layer(path, notices)
    keymap = {}
    for binding_id, value in (layer.values if layer else {}).items():
        keys = [key.strip() for key in value.split(",")] if isinstance(value, str) else []
        if keys and all(key and key.isprintable() for key in keys):
            keymap[binding_id] = ",".join(keys)
        else:
            remedy = 'Give keys as text, such as "ctrl+d,delete".'
            notices.append(Notice(str(path), f"{binding_id} has no usable key.", remedy))
    return keymap

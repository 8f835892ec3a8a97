"""The operator's own themes and keys. They are read before the first frame."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from textual.theme import Theme

from memdeck.tui import no_color
from memdeck.tui.keymap import Keymap
from memdeck_core.config import DashboardSettings
from memdeck_core.errors import Problem
from memdeck_core.library import load_settings
from memdeck_themes import load_themes


@dataclass(frozen=True)
class Preferences:
    themes: Mapping[str, Theme]
    theme: str
    no_color: bool
    keymap: Keymap
    refresh_seconds: float
    notices: tuple[Problem, ...]
    last_theme_file: Path

    def remember_theme(self, name: str) -> None:
        with suppress(OSError):  # On a read-only disk, the choice lasts until the app quits.
            self.last_theme_file.parent.mkdir(parents=True, exist_ok=True)
            self.last_theme_file.write_text(name, encoding="utf-8")


def load_preferences() -> Preferences:
    settings = load_settings()
    places, own = settings.places, settings.own(DashboardSettings)
    colourless = bool(places.environ.get("NO_COLOR"))
    themes, ignored = load_themes(places.own_config / "themes")
    notices = [
        Problem(f"{path}: is not a usable theme ({cause}), so it is ignored.", "Correct it.")
        for path, cause in ignored.items()
    ]
    if own.theme and own.theme not in themes:
        remedy = f"Choose one of {', '.join(themes)}."
        notices.append(Problem(f"dashboard.theme: there is no theme {own.theme}.", remedy))
    last_theme_file = places.own_data / "last-theme"
    wanted = (own.theme, _last_theme(last_theme_file), "dark")
    keymap = Keymap.read(places.own_config / "keymap.json", notices)
    return Preferences(
        themes=themes,
        theme=no_color.THEME if colourless else next(name for name in wanted if name in themes),
        no_color=colourless,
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

"""Reading themes from TOML files, which must be UTF-8 as TOML itself demands."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

_BUNDLED_FOLDER = Path(__file__).parent
_MAX_BYTES = 1_000_000
_COLOURS = (
    "primary",
    "secondary",
    "accent",
    "success",
    "warning",
    "error",
    "foreground",
    "background",
    "surface",
    "panel",
)


def load_themes(user_folder: Path) -> tuple[dict[str, Theme], dict[Path, str]]:
    """Return the themes by name, and for each file that was ignored, what is wrong with it.

    A user's file needs only what differs from the bundled theme of the same name, or else
    from `dark` or `light`.
    """
    bundled = {path.stem: _read(path) for path in sorted(_BUNDLED_FOLDER.glob("*.toml"))}
    themes = {name: _build(name, values) for name, values in bundled.items()}
    ignored = {}
    for path in sorted(user_folder.glob("*.toml")):
        try:
            values = _read(path)
            default_base = "dark" if values.get("dark", True) else "light"
            base = bundled.get(path.stem, bundled[default_base])
            variables = {**base["variables"], **values["variables"]}
            themes[path.stem] = _build(path.stem, {**base, **values, "variables": variables})
        except (OSError, ValueError, RecursionError) as error:
            ignored[path] = str(error)
    return themes, ignored


def _read(path: Path) -> dict[str, Any]:
    """Return a file's values, which always include `variables`."""
    with path.open("rb") as file:
        raw = file.read(_MAX_BYTES + 1)
    if len(raw) > _MAX_BYTES:
        raise ValueError("it is over 1 MB")
    try:
        values = tomllib.loads(raw.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8; save it as UTF-8") from None
    if not isinstance(values.setdefault("variables", {}), dict):
        raise ValueError("variables must be a table")
    return values


def _build(name: str, values: Mapping[str, Any]) -> Theme:
    """Make a theme, or raise `ValueError` for anything that would crash Textual later."""
    if not name.replace("-", "_").isidentifier() or not name.isascii():
        raise ValueError("a theme's name takes letters, digits and hyphens only")
    unknown = values.keys() - {*_COLOURS, "dark", "variables"}
    if unknown:
        raise ValueError(f"{min(unknown)} is not a part of a theme")
    if not isinstance(values["dark"], bool):
        raise ValueError("dark must be true or false")
    for key in _COLOURS:
        _require_colour(key, values[key])
    for key, colour in values["variables"].items():
        _require_colour(key, colour)
        if key.endswith(("-style", "-underline")):
            raise ValueError(f"{key} is not a colour variable")
    return Theme(name=name, **values)


def _require_colour(key: str, value: object) -> None:
    try:
        Color.parse(str(value))
    except ColorParseError:
        raise ValueError(f"{key} is not a colour") from None

"""Reading themes from TOML files."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from textual.color import Color, ColorParseError
from textual.theme import Theme

_BUNDLED = Path(__file__).parent
_MAX_BYTES = 1_000_000
_COLOURS = (
    *("primary", "secondary", "accent", "success", "warning", "error"),
    *("foreground", "background", "surface", "panel"),
)


def load_themes(user_folder: Path) -> tuple[dict[str, Theme], dict[Path, str]]:
    """The themes by name, and for each file that was ignored, what is wrong with it.

    A user's file needs only what differs from the bundled theme of the same name, or else
    from `dark` or `light`.
    """
    bundled = {path.stem: _read(path) for path in sorted(_BUNDLED.glob("*.toml"))}
    themes = {name: _build(name, values) for name, values in bundled.items()}
    ignored = {}
    for path in sorted(user_folder.glob("*.toml")):
        try:
            values = _read(path)
            base = bundled.get(path.stem) or bundled["dark" if values.get("dark", 1) else "light"]
            variables = {**base["variables"], **values["variables"]}
            themes[path.stem] = _build(path.stem, {**base, **values, "variables": variables})
        except (OSError, ValueError, RecursionError) as error:
            ignored[path] = str(error)
    return themes, ignored


def _read(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        raw = file.read(_MAX_BYTES + 1)
    if len(raw) > _MAX_BYTES:
        raise ValueError("it is over 1 MB")
    values = tomllib.loads(raw.decode(json.detect_encoding(raw)))
    if not isinstance(values.setdefault("variables", {}), dict):
        raise ValueError("variables must be a table")
    return values


def _build(name: str, values: Mapping[str, Any]) -> Theme:
    if not name.replace("-", "_").isidentifier() or not name.isascii():
        raise ValueError("a theme's name takes letters, digits and hyphens only")
    if unknown := values.keys() - {*_COLOURS, "dark", "variables"}:
        raise ValueError(f"{min(unknown)} is not a part of a theme")
    if not isinstance(values["dark"], bool):
        raise ValueError("dark must be true or false")
    for key, colour in [*((key, values[key]) for key in _COLOURS), *values["variables"].items()]:
        try:
            Color.parse(str(colour))
        except ColorParseError:
            raise ValueError(f"{key} is not a colour") from None
        if key.endswith(("-style", "-underline")):
            raise ValueError(f"{key} is not a colour variable")
    return Theme(name=name, **values)
